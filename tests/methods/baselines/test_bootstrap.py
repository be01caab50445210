from math import log

import pytest
import torch
from support import method_on

LOGITS, GIVEN = torch.tensor([[0.8, 0.2]]).log(), torch.tensor([1])


@pytest.mark.parametrize(
    ("option", "expected"), [("hard=false", 1.33218), ("hard=true", 1.26286), ("prediction_weight=0", -log(0.2))]
)
def test_loss_by_hand(option, expected):
    method = method_on([0, 1], "method=bootstrap", f"method.{option}")
    assert method.loss(LOGITS, GIVEN, None).item() == pytest.approx(expected, abs=1e-5)


def test_the_gradient_flows_through_the_target():
    method = method_on([0, 1], "method=bootstrap")
    assert torch.autograd.gradcheck(lambda logits: method.loss(logits, GIVEN, None), LOGITS.double().requires_grad_())
