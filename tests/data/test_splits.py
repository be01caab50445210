from dataclasses import replace

import numpy as np
import pytest

from datamodules.errors import InputError
from datamodules.protocol import Protocol, imbalanced_sizes
from datamodules.samples import FeatureSpace, Samples


def samples(sizes):
    labels = np.random.default_rng(0).permutation(np.repeat(list(sizes), list(sizes.values())))
    ids = np.arange(len(labels))
    return Samples(FeatureSpace("test"), ids[:, None].astype("f4"), labels, ids)


SOURCE = samples({"d": 400, "a": 300, "c": 200, "b": 150, "tiny": 3, "": 900})
BENCHMARK = Protocol("benchmark", classes=4, train_rows=200, test_rows=50, imbalance=20)


def test_benchmark_takes_the_largest_families_and_reduces_half():
    splits = BENCHMARK.split(SOURCE, 0)
    assert splits.names.tolist() == ["d", "a", "c", "b"]
    assert np.bincount(splits.train.labels).tolist() == [200, 200, 10, 10]
    assert np.bincount(splits.test.labels).tolist() == [50] * 4
    assert splits.rare.tolist() == [False, False, True, True]
    assert not set(splits.train.ids) & set(splits.test.ids)
    for side in (splits.train, splits.test):
        assert (SOURCE.labels[side.ids] == splits.names[side.labels]).all()
        assert (side.features[:, 0] == side.ids).all()


def test_no_imbalance_trains_on_every_other_row():
    splits = replace(BENCHMARK, imbalance=None).split(SOURCE, 0)
    assert np.bincount(splits.train.labels).tolist() == [350, 250, 150, 100]


def test_noise_changes_training_labels_alone():
    clean, noisy = BENCHMARK.split(SOURCE, 3), replace(BENCHMARK, noise_rate=0.6).split(SOURCE, 3)
    assert clean.clean is None
    assert (noisy.clean == clean.train.labels).all()
    assert (noisy.test.labels == clean.test.labels).all()
    assert (noisy.train.labels != noisy.clean).mean() == pytest.approx(0.6, abs=0.07)


def test_the_seed_alone_chooses_the_test_rows():
    ids = BENCHMARK.split(SOURCE, 0).test.ids
    assert (replace(BENCHMARK, imbalance=100, noise_rate=0.3).split(SOURCE, 0).test.ids == ids).all()
    assert (BENCHMARK.split(SOURCE, 1).test.ids != ids).any()


def test_imbalanced_sizes():
    assert imbalanced_sizes(1000, 4, 100, "step").tolist() == [1000, 1000, 10, 10]
    assert imbalanced_sizes(1000, 4, 1000, "exponential").tolist() == [1000, 100, 10, 1]
    assert imbalanced_sizes(10, 2, 100, "step").tolist() == [10, 1]


def test_own_data_is_kept_whole_with_a_stratified_fifth_held_out():
    splits = Protocol().split(samples({"big": 500, "one": 1, "small": 20}), 0)
    assert np.bincount(splits.train.labels).tolist() == [400, 1, 16]
    assert np.bincount(splits.test.labels).tolist() == [100, 0, 4]
    assert splits.rare.tolist() == [False, True, True]


def test_own_data_is_reduced_on_request():
    splits = Protocol(imbalance=10).split(samples({"a": 50, "b": 500, "c": 250, "d": 200}), 0)
    assert np.bincount(splits.train.labels).tolist() == [40, 400, 200, 40]
    assert splits.rare.tolist() == [True, False, False, True]


def test_a_class_seen_only_in_test_rows_is_no_output_of_the_model():
    splits = Protocol().split(replace(samples({"b": 9, "c": 9}), test=samples({"a": 2, "c": 1})), 0)
    assert (splits.names.tolist(), splits.class_count) == (["b", "c", "a"], 2)
    assert sorted(splits.test.labels) == [1, 2, 2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"noise_rate": 60}, r"write data.noise_rate=0\.6"),
        ({"noise_rate": "high"}, "not a number"),
        ({"imbalance": 0.01}, "data.imbalance=0.01 must be at least 1"),
        ({"noise_type": "flip"}, "Choose from: size_preserving"),
        ({"classes": 5}, "Too few rows in family tiny: it has 3"),
        ({"classes": 6}, "the data has 5"),
        ({"train_rows": 300}, "Too few rows in family a: training needs 300, and 250"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(InputError, match=message):
        replace(BENCHMARK, **change).split(SOURCE, 0)
