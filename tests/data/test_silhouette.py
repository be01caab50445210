import numpy as np
import pytest
from sklearn.metrics import silhouette_samples
from support import train

from datamodules.splits.silhouette import flip_labels, silhouettes


def test_by_hand():
    rows, labels = np.array([[0.0], [1], [4], [5]]), np.array([0, 0, 1, 1])
    assert silhouettes(rows, labels)[0] == pytest.approx([7 / 9, 5 / 7, 5 / 7, 7 / 9])
    assert flip_labels(rows, labels, 2, 0.5, np.random.default_rng(0)).tolist() == [0, 1, 0, 1]


def test_a_row_takes_the_label_of_the_cluster_it_leans_to():
    rows = np.array([[0.0], [0], [0], [10], [10], [13], [20], [20], [20]])
    labels = np.array([0, 0, 0, 1, 1, 1, 2, 2, 2])
    assert flip_labels(rows, labels, 3, 0.12, np.random.default_rng(0)).tolist() == [0, 0, 0, 1, 1, 2, 2, 2, 2]


def test_equals_scikit_learn():
    rng = np.random.default_rng(0)
    rows, clusters = rng.normal(size=(50, 3)), np.r_[3, rng.integers(0, 3, 49)]
    assert silhouettes(rows, clusters)[0] == pytest.approx(silhouette_samples(rows, clusters), abs=1e-5)


def test_as_a_noise_type(tmp_path, npz):
    metrics = train(tmp_path, *npz, "method=svm", "data.noise_type=silhouette", "data.noise_rate=0.2")
    assert metrics["train/noise_rate"] == 92 / 462
