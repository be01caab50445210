import pytest
import torch
from support import method_on, train


def test_an_epoch_has_every_row_once_and_no_tiny_batch():
    batches = method_on([0, 1] * 128 + [0], "method=vanilla").batches()
    assert [len(batch) for batch in batches] == [86, 86, 85]
    assert sorted(torch.cat(batches).tolist()) == list(range(257))


def test_learning_rate_schedule():
    method = method_on([0, 1], "method=vanilla", "method.lr_milestones=[30,60]")
    assert [method.lr_at(epoch) for epoch in (0, 29, 30, 60)] == pytest.approx([1e-3, 1e-3, 3e-4, 9e-5])


def test_learns_clean_data(tmp_path, npz):
    assert train(tmp_path, *npz, "method=vanilla", "method.lr=0.01")["test/accuracy"] > 0.95
