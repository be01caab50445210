from math import log

import pytest
import torch
from support import at_epoch, method_on

P = torch.tensor([[0.5, 0.4, 0.1]])


@pytest.mark.parametrize(("epoch", "expected"), [(9, 1), (10, 0), (12, 1)])
def test_the_ratio_test_starts_late_and_gets_stricter(epoch, expected):
    method = at_epoch(method_on([1, 2], "method=lrt"), epoch)
    method.recent[0] = P
    method.after_epoch()
    assert method.labels.tolist() == [expected, 2]
    assert method.data.labels.tolist() == [1, 2]


@pytest.mark.parametrize(("epoch", "anchor_term"), [(4, 0), (15, -0.9 * log(0.4) - 1e-4 * log(0.5 * 0.1))])
def test_loss_by_hand(epoch, anchor_term):
    method = at_epoch(method_on([1, 2], "method=lrt"), epoch)
    method.labels[0] = 0
    assert method.loss(P.log(), torch.tensor([1]), torch.tensor([0])).item() == pytest.approx(-log(0.5) + anchor_term)
    torch.testing.assert_close(method.recent[:1, epoch % 10], P)


@pytest.mark.parametrize(("epoch", "anchor"), [(43, 1), (44, 0), (45, 1)])
def test_anchors_are_renewed_once(epoch, anchor):
    method = at_epoch(method_on([1, 2], "method=lrt"), epoch)
    method.labels[0] = 0
    method.after_epoch()
    assert method.anchors[0] == anchor
