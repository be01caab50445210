import pytest
import torch
from support import train

from lightning_modules.drift.hi_enc import Contrastive, contrastive_losses, pseudo_losses


def test_the_loss_by_hand():
    embedded, labels = torch.tensor([[0.0], [4], [5], [6]]), torch.tensor([0, 0, 1, 1])
    assert contrastive_losses(embedded, labels, labels, 10).tolist() == pytest.approx([6, 23.5, 8, 1])


@pytest.mark.parametrize("families", [[0, 0, 0, 1, 1, 2, 3, 3], [0, 0, 0], [1, 2]])
def test_the_loss_and_its_gradient_equal_those_over_pairs(families):
    families = torch.tensor(families)
    labels = (families > 0).long()
    embedded = (2 * torch.randn(len(labels), 3, generator=torch.Generator().manual_seed(0))).requires_grad_()
    distances, others = (embedded[:, None] - embedded).square().sum(2), ~torch.eye(len(labels), dtype=torch.bool)
    opposite = labels[:, None] != labels
    strong = (families[:, None] == families) & (labels == 1) & others
    weak, own, far = (
        (distances * m).sum(1) / m.sum(1).clamp(min=1) for m in (~opposite & ~strong & others, strong, opposite)
    )
    expected = (weak - 10).relu() + own + (20 - far).relu() * opposite.any(1)
    found = contrastive_losses(embedded, labels, families, 10)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(losses.sum(), embedded) for losses in (found, expected)))


def test_neighbours_are_by_angle_and_distances_are_raw():
    known, labels = torch.tensor([[9.0, 0], [2, 0.1], [0, 1]]), torch.tensor([1, 0, 1])
    new, predicted = torch.tensor([[1.0, 0]]), torch.tensor([1])
    assert pseudo_losses(new, predicted, known, labels, 2, 10).item() == pytest.approx(64 - 10 + 20 - 1.01)
    assert pseudo_losses(new, predicted, known, labels, 1, 10).item() == pytest.approx(54)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_both_halves_of_a_batch_have_the_same_families(tmp_path, months, monkeypatch, optimizer):
    same, step = [], Contrastive.step

    def checked(self, batch):
        same.append(self.data.families[batch[0]].equal(self.data.families[batch[1]]))
        return step(self, batch)

    monkeypatch.setattr(Contrastive, "step", checked)
    options = ["method=hi_enc", "labels_per_month=9", "learner.batch_size=64", "trainer.precision=32"]
    assert train(tmp_path, *months, *options, f"learner.optimizer={optimizer}")["months/mean_f1"] > 0.6
    assert len(same) > 50 and all(same)
