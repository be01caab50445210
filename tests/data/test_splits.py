from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import InputError
from datamodules.samples import FeatureSpace, Samples
from datamodules.splits.protocol import Protocol, imbalanced_sizes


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


def with_copies(copies, seed=0):
    """A row's one feature is its vector's number. One label in ten is another than its vector's."""
    rng, vectors = np.random.default_rng(seed), np.repeat(np.arange(len(copies)), copies)
    labels = np.where(rng.random(len(vectors)) < 0.1, rng.integers(3, size=len(vectors)), vectors % 3)
    return Samples(FeatureSpace("test"), vectors[:, None].astype("f4"), labels, np.arange(len(labels)))


@given(st.lists(st.sampled_from([1, 1, 2, 5, 40]), min_size=60, max_size=90), st.integers(0, 9))
def test_copies_stay_on_one_side(copies, seed):
    source = with_copies(copies, seed)
    folds = [Protocol(folds=4, fold=fold).split(source, seed) for fold in range(4)]
    for splits in [Protocol().split(source, seed), *folds]:
        assert not np.isin(splits.test.features[:], splits.train.features[:]).any()
        assert len(splits.train.ids) + len(splits.test.ids) == len(source.ids)
        assert set(splits.train.labels) == {0, 1, 2}
    assert sorted(np.concatenate([splits.test.ids for splits in folds])) == source.ids.tolist()


def test_the_hold_out_keeps_its_share_beside_a_huge_group_and_a_key_lets_copies_cross():
    source = with_copies([3000, *[1, 3] * 500])
    assert len(Protocol().split(source, 0).test.ids) == pytest.approx(1000, rel=0.25)
    apart = Protocol(keep_copies_together=False).split(source, 0)
    assert (apart.test.features == 0).sum() == pytest.approx(600, rel=0.1)


@pytest.mark.parametrize("options", [{}, {"folds": 3, "fold": 1}, {"rows_each": 50}])
def test_without_copies_the_key_changes_nothing(options):
    one, other = (Protocol(keep_copies_together=own, **options).split(SOURCE, 3) for own in (True, False))
    assert one.test.ids.tolist() == other.test.ids.tolist()


def test_labels_that_are_mostly_single_rows_are_refused_and_a_long_tail_is_not():
    singles = {f"file{number}": 1 for number in range(40)}
    with pytest.raises(InputError, match="Most classes have one row: 40 of 42"):
        Protocol().split(samples({"benign": 500, "zbot": 10} | singles), 0)
    assert Protocol(least_rows=2).split(samples({"benign": 500, "zbot": 10} | singles), 0).class_count == 2
    assert Protocol().split(samples({"a": 500, "b": 400, "c": 300} | singles), 0).class_count == 43


@pytest.mark.parametrize("source", [samples({"a": 99, "b": 2}), replace(SOURCE, test=samples({"a": 9}))])
def test_a_test_set_of_one_class_is_refused(source):
    with pytest.raises(InputError, match="all of one class, a"):
        Protocol().split(source, 0)


@pytest.mark.parametrize("kind", ["size_preserving", "symmetric", "pair", "lookalike", "silhouette"])
def test_noise_does_not_bring_back_a_family_that_is_left_out(kind):
    source = samples({"a": 200, "b": 200, "c": 200, "d": 200})
    splits = Protocol(family="b", leave_out=True, noise_rate=0.4, noise_type=kind).split(source, 0)
    assert set(splits.names[splits.train.labels]) == set(splits.names[splits.clean]) == {"a", "c", "d"}
    assert (splits.train.labels != splits.clean).mean() == pytest.approx(0.4, abs=0.07)


def test_noise_keeps_the_class_sizes_that_are_left():
    source = samples({"a": 2500, "b": 2500, "x": 5000, "y": 1250})
    source = replace(source, labels=np.where(source.labels == "y", "x", source.labels), families=source.labels)
    splits = Protocol(family="x", leave_out=True, noise_rate=0.3).split(source, 0)
    assert np.bincount(splits.train.labels) == pytest.approx([2000, 2000, 1000], rel=0.08)
