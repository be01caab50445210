import torch
from support import blobs, method_on, save_npz, train

from lightning_modules.noise.cleaning import label_sanitization
from lightning_modules.noise.cleaning.label_sanitization import nearest, vote


def test_by_hand():
    method = method_on([0, 0, 1, 0, 1, 1, 1, 1], "method=label_sanitization", "method.neighbours=3")
    method.data.features = torch.tensor([0.0, 1, 2, 3, 10, 11, 12, 13])[:, None]
    assert method.clean(None).tolist() == [0, 0, 0, 0, 1, 1, 1, 1]


def test_a_tie_or_a_weak_vote_changes_nothing():
    labels, neighbours = torch.tensor([2, 0, 0, 1, 1]), torch.tensor([[1, 2, 3, 4]] + [[0, 1, 2, 3]] * 4)
    assert vote(labels, neighbours, 0.5).tolist() == [2, 0, 0, 0, 0]
    assert vote(labels, neighbours, 0.6).tolist() == labels.tolist()


def test_neighbours_across_blocks_leave_out_the_row_but_not_its_copy(monkeypatch):
    monkeypatch.setattr(label_sanitization, "_BLOCK", 7)
    rows = torch.randn(20, 3, generator=torch.Generator().manual_seed(0)).repeat(2, 1)
    found = nearest(rows, 9)
    assert found[:, 0].tolist() == [*range(20, 40), *range(20)]
    distances = (rows[:, None] - rows).norm(dim=2).fill_diagonal_(torch.inf)
    torch.testing.assert_close(distances.gather(1, found), distances.sort().values[:, :9])


def test_training_uses_the_cleaned_labels(tmp_path):
    noisy = [*save_npz(tmp_path / "a.npz", blobs(sizes=[100] * 4)), "data.noise_rate=0.3", "recipe.epochs=30"]
    noisy += ["method.lr=0.01", "method.lr_milestones=[]"]
    cleaned, plain = (train(tmp_path, *noisy, f"method={name}") for name in ("label_sanitization", "vanilla"))
    assert cleaned["test/accuracy"] > max(0.95, plain["test/accuracy"])
