from math import log

import pytest
import torch
from support import at_epoch, method_on

from lightning_modules.noise.noise_adaptation import confusion_logits


@pytest.mark.parametrize(("epoch", "expected"), [(9, -log(0.2)), (10, 1.51413)])
def test_loss_by_hand(epoch, expected):
    method = at_epoch(method_on([0, 1], "method=noise_adaptation"), epoch)
    method.transition.data = torch.tensor([[0.9, 0.1], [0.3, 0.7]]).log()
    found = method.loss(torch.tensor([[0.8, 0.2]]).log(), torch.tensor([1]), None)
    assert found.item() == pytest.approx(expected, abs=1e-5)


def test_the_matrix_starts_as_the_confusion_of_the_warm_up():
    found = confusion_logits(torch.tensor([0, 0, 0, 0, 2]), torch.tensor([0, 0, 0, 1, 1]), 3).softmax(1)
    torch.testing.assert_close(found, torch.tensor([[0.75, 0.25, 0], [0, 1, 0], [0, 1, 0]]))
    method = at_epoch(method_on([0, 1, 1], "method=noise_adaptation"), 10)
    method.batches()
    torch.testing.assert_close(
        method.transition, confusion_logits(method.score_rows().argmax(1), method.data.labels, 2)
    )


def test_the_matrix_is_trained_without_decay():
    method = method_on([0, 1], "method=noise_adaptation")
    network, own = method.configure_optimizers().param_groups
    assert own["params"][0] is method.transition
    assert (network["weight_decay"], own["weight_decay"]) == (2e-4, 0)
