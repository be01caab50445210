import torch
from support import blobs, board, save_npz, train

from lightning_modules.noise.slb import revised


def test_a_row_enters_with_its_given_label_or_its_fallback_or_sits_out():
    running = torch.eye(3)[[0, 1, 2]]
    assert revised(running, torch.tensor([0, 0, 0]), torch.tensor([0, 1, 1])).tolist() == [0, 1, -1]


def test_it_trains_on_purer_labels_than_it_was_given(tmp_path):
    noisy = [*save_npz(tmp_path / "a.npz", blobs(sizes=[200] * 3)), "data.noise_rate=0.4", "method.lr=0.01"]
    assert train(tmp_path, *noisy, "method=slb")["test/accuracy"] > 0.9
    assert min(event.value for event in board(tmp_path).Scalars("train/kept_purity")) > 0.85
