from math import log

import numpy as np
import pytest
import torch
from support import blobs, board, config, method_on, read_csv, save_npz, train
from torch.nn.functional import cross_entropy

from lightning_modules.backbones.scoring import score
from lightning_modules.noise.morse import cycle, doubted_loss, pseudo_labels
from lightning_modules.reweighting import class_weights
from lightning_modules.selection import smallest_per_class

LOGITS = torch.tensor([[0.75, 0.25]]).log()
NO_WARM_UP = ["method.warm_up_epochs=0", "method.reweight_from=0"]


def test_soft_pseudo_labels_by_hand():
    # Squaring (0.75, 0.25) and normalising gives (0.9, 0.1).
    targets, confidence = pseudo_labels(LOGITS, torch.tensor([1]), temperature=0.5, given_share=0.05)
    assert targets[0].tolist() == pytest.approx([0.855, 0.145])
    assert confidence.item() == pytest.approx(0.9)


def test_hard_pseudo_labels_by_hand():
    targets, confidence = pseudo_labels(LOGITS, torch.tensor([1]), temperature=0, given_share=0)
    assert (targets.tolist(), confidence.item()) == ([[1, 0]], pytest.approx(0.75))


def test_doubted_loss_by_hand():
    targets, used = torch.tensor([[0.8, 0.2], [0, 1]]), torch.tensor([True, False])
    found = doubted_loss(LOGITS.repeat(2, 1), targets, used, torch.tensor([0.5, 1.5]))
    assert found == pytest.approx(-(0.5 * 0.8 * log(0.75) + 1.5 * 0.2 * log(0.25)) / 2)


def test_each_class_keeps_its_own_smallest_losses_and_at_least_one():
    losses, labels = np.array([4, 9, 1, 3, 2, 8, 7, 99.0]), np.array([0, 1, 0, 0, 0, 1, 1, 3])
    assert np.flatnonzero(smallest_per_class(losses, labels, 0.5)).tolist() == [2, 4, 6, 7]
    assert smallest_per_class(np.arange(100.0), np.zeros(100, int), 0.29).sum() == 29


def test_cycle_repeats_rows_only_when_they_run_out():
    rows = torch.arange(10, 20)
    assert len(cycle(rows, 3, 3).unique()) == 9
    assert [len(batch.unique()) for batch in cycle(rows, 5, 4)] == [4] * 5
    assert cycle(rows, 2, 50).shape == (2, 10)


def test_an_epoch_has_the_steps_of_the_release():
    method = method_on(np.repeat(range(10), [1000] * 5 + [10] * 5), *NO_WARM_UP)
    batches = method.batches()
    assert [(len(kept), len(doubted)) for kept, doubted in batches] == [(128, 768)] * 5
    assert method.kept.sum() == 5 * 150 + 5
    assert all(method.kept[kept].all() and not method.kept[doubted].any() for kept, doubted in batches)


@pytest.mark.parametrize("name", ["morse", "morse_paper"])
def test_a_step_is_algorithm_2(name):
    unaltered = ["method.weak_share=0", "method.strong_share=0", "method.doubted_weight=2"]
    limits = ["method.threshold=0.6", "method.count_threshold=0.5"]
    method = method_on([0] * 60 + [1] * 30 + [2] * 10, f"method={name}", *NO_WARM_UP, *unaltered, *limits)
    x, y, network, beta = method.data.features, method.data.labels, method.backbone, method.beta
    network.head.weight.data *= 3
    confidence, predicted = score(network, x).softmax(1).max(1)
    kept, doubted = method.batches()[0]

    counted = confidence >= 0.5 if name == "morse" else (confidence >= 0.5) & ~method.kept
    weights = class_weights(predicted[counted].bincount(minlength=3).double(), beta).float()
    logits = network(x[doubted])
    guess = (logits.detach() * (2 if name == "morse" else 1)).softmax(1)
    targets = 0.95 * guess + 0.05 * torch.eye(3)[y[doubted]] if name == "morse" else torch.eye(3)[guess.argmax(1)]
    used = guess.amax(1) >= 0.6
    expected = cross_entropy(network(x[kept]), y[kept], class_weights(torch.tensor([9, 4, 1]).double(), beta).float())
    expected += 2 * (-(weights * targets * logits.log_softmax(1)).sum(1) * used).mean()
    found = method.step((kept, doubted))

    assert 0 < used.sum() < len(used)
    torch.testing.assert_close(found, expected)
    first = network.layers[0].linear.weight
    torch.testing.assert_close(*(torch.autograd.grad(loss, first) for loss in (found, expected)))


def test_the_paper_variant_has_the_settings_of_the_text():
    cfg = config("method=morse_paper")
    assert (cfg.method.threshold, cfg.method.beta, cfg.method.warm_up_epochs) == (0.95, 0.999, 5)
    assert not cfg.backbone.batch_norm


@pytest.mark.parametrize(
    "option", ["method=morse", "method=morse_paper", "method.augmentation=class", "method.kept_share=1"]
)
def test_200_rows_with_a_class_of_one(tmp_path, option):
    data = save_npz(tmp_path / "a.npz", blobs(sizes=(100, 60, 39, 1)))
    train(tmp_path, *data, option, "trainer.max_epochs=30", "method.lr=0.01")
    lines = read_csv(tmp_path / "predictions.csv")
    assert np.mean([line["label"] == line["predicted"] for line in lines if line["label"] != "3"]) > 0.9
    assert len(board(tmp_path).Scalars("train/loss")) == 30


def test_finds_planted_errors_and_beats_the_plain_network(tmp_path):
    data = save_npz(tmp_path / "a.npz", blobs(sizes=[250] * 4))
    noisy = [*data, "data.noise_rate=0.5", "trainer.max_epochs=40", "method.lr=0.01", "method.lr_milestones=[]"]
    morse, vanilla = (train(tmp_path / name, *noisy, f"method={name}") for name in ("morse", "vanilla"))
    assert morse["test/accuracy"] > max(0.9, vanilla["test/accuracy"] + 0.15)
    assert morse["train/suspects_average_precision"] > 0.95
    assert board(tmp_path / "morse").Scalars("train/kept_purity")[-1].value > 0.95
