import pytest
import torch
from support import at_epoch, method_on

from lightning_modules.noise.coteaching_plus import forget_rate_at, keep_smallest


def test_each_network_learns_from_the_rows_that_the_other_keeps():
    method = at_epoch(method_on([0, 1], "method=coteaching_plus"), 9)
    first, second = (
        torch.tensor([1.0, 2, 3, 4, 5, 0], requires_grad=True),
        torch.tensor([5.0, 4, 3, 2, 1, 0], requires_grad=True),
    )
    method.exchange(first, second, torch.zeros(6, dtype=torch.long), torch.arange(6) < 5).backward()
    assert first.grad.tolist() == [0, 0.25, 0.25, 0.25, 0.25, 0]
    assert second.grad.tolist() == [0.25, 0.25, 0.25, 0.25, 0, 0]
    assert not torch.equal(method.backbone.head.weight, method.peer.head.weight)


def test_the_forget_rate_ramps():
    assert [forget_rate_at(epoch, 0.2) for epoch in (0, 3, 9, 50)] == pytest.approx([0, 0.2 / 3, 0.2, 0.2])


def test_one_candidate_is_kept_and_none_means_all():
    losses = torch.tensor([1.0, 2, 3])
    assert keep_smallest(losses, torch.tensor([False, True, False]), 0.2).tolist() == [False, True, False]
    assert keep_smallest(losses, torch.zeros(3, dtype=torch.bool), 0.2).all()
