import pytest
import torch
from support import method_on


def test_two_visits_by_hand():
    method, row = method_on([0, 1, 1], "method=elr"), torch.tensor([1])
    logits = torch.zeros(1, 2, requires_grad=True)
    assert method.loss(logits, row, row).item() == pytest.approx(0.53063, abs=1e-5)
    assert method.targets.flatten().tolist() == pytest.approx([0, 0, 0.15, 0.15, 0, 0])
    method.loss(logits, row, row)
    assert method.targets[1].tolist() == pytest.approx([0.255, 0.255])
    assert not method.targets.requires_grad
