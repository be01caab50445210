import numpy as np
import pytest
import torch
from support import blobs, method_on, save_npz, train

from datamodules.errors import InputError
from lightning_modules.noise.cleaning.differential_training import outliers


def test_one_odd_history_is_flagged():
    vectors = np.random.default_rng(0).normal(0, 0.01, (20, 40))
    vectors[7] += 5
    assert np.flatnonzero(outliers(vectors, 0.05, 0)).tolist() == [7]


def test_more_than_two_classes_are_refused():
    with pytest.raises(InputError, match="needs 2 classes"):
        method_on([0, 1, 2] * 9, "method=differential_training")


def test_a_round_flips_wrong_labels_within_its_subset(tmp_path):
    arrays = blobs(sizes=(300, 300))
    clean = arrays["y_train"].copy()
    arrays["y_train"][:60] ^= 1
    options = ["method.rounds=1", "method.subset_share=0.25", "method.flip_chance=1", "method.lr=0.01"]
    train(tmp_path, *save_npz(tmp_path / "a.npz", arrays), "method=differential_training", *options)
    cleaned = torch.load(tmp_path / "checkpoints/last.ckpt", weights_only=True)["state_dict"]["cleaned"].numpy()
    changed = np.flatnonzero(cleaned != arrays["y_train"])
    assert set(changed) <= set(np.random.default_rng([0, 2]).permutation(600)[:150])
    assert len(changed) >= 8
    assert (cleaned == clean)[changed].mean() > 0.7
