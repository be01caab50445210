from math import log

import pytest
import torch
from support import method_on


@pytest.mark.parametrize(("p", "q", "expected"), [(0.25, 0.5, 1), (0.5, 0.1, 0.66967), (0.3, 1, 0.7), (0.5, 0, log(2))])
def test_loss_by_hand(p, q, expected):
    loss = method_on([0, 1], "method=gce", f"method.q={q}").loss(
        torch.tensor([[p, 1 - p]]).log(), torch.tensor([0]), None
    )
    assert loss.item() == pytest.approx(expected, abs=1e-5)


def test_the_gradient_is_finite_at_probability_zero():
    logits = torch.tensor([[-500.0, 500]], requires_grad=True)
    method_on([0, 1], "method=gce").loss(logits, torch.tensor([0]), None).backward()
    assert logits.grad.isfinite().all()
