import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from datamodules.errors import InputError
from datamodules.splits import noise


@pytest.mark.parametrize(
    ("small", "expected"), [(10, [0.1489, 0.0009, 0.0856, 0.0429]), (50, [0.1447, 0.0043, 0.0853, 0.0433])]
)
def test_size_preserving_has_the_reference_values(small, expected):
    matrix = noise.size_preserving(np.array([1000] * 5 + [small] * 5), 0.6)
    assert [matrix[0, 1], matrix[0, 9], matrix[9, 0], matrix[9, 8]] == pytest.approx(expected, abs=5e-5)


@given(st.lists(st.integers(1, 100_000), min_size=3, max_size=30), st.floats(0.01, 1))
def test_size_preserving_keeps_sizes(sizes, rate):
    sizes = np.array(sizes)
    assume(2 * sizes.max() <= sizes.sum())
    matrix = noise.size_preserving(sizes, rate)
    assert matrix.min() >= 0
    assert np.diag(matrix) == pytest.approx(1 - rate)
    assert matrix.sum(1) == pytest.approx(1)
    assert sizes @ matrix == pytest.approx(sizes, rel=1e-6)


def test_size_preserving_at_and_past_its_limit():
    assert noise.size_preserving(np.array([7, 7]), 0.25).tolist() == [[0.75, 0.25], [0.25, 0.75]]
    assert noise.size_preserving(np.array([1, 4, 3]), 1).tolist() == [[0, 1, 0], [0.25, 0, 0.75], [0, 1, 0]]
    with pytest.raises(InputError, match="size_preserving does not exist"):
        noise.size_preserving(np.array([100, 50, 49]), 0.3)


def test_symmetric_and_pair():
    sizes = np.array([5, 3, 1])
    assert noise.symmetric(sizes, 0.5).tolist() == [[0.5, 0.25, 0.25], [0.25, 0.5, 0.25], [0.25, 0.25, 0.5]]
    assert noise.pair(sizes, 0.25).tolist() == [[0.75, 0.25, 0], [0, 0.75, 0.25], [0.25, 0, 0.75]]


def test_labels_follow_their_row_of_the_matrix():
    matrix, clean = noise.pair(np.ones(3), 0.3), np.repeat([0, 1, 2], 20_000)
    drawn = noise.draw_labels(clean, matrix, np.random.default_rng(0))
    assert np.bincount(3 * clean + drawn).reshape(3, 3) / 20_000 == pytest.approx(matrix, abs=0.01)


def test_lookalikes_are_the_rows_nearest_to_another_centre():
    rows = np.array([0, 1, 2, 4, 9, 11, 12, 13, 40, 50, 51, 52], "f4")[:, None]
    assert noise.lookalike(rows, np.repeat([0, 1, 2], 4), 3, 0.25).tolist() == [0, 0, 0, 1, 0, 1, 1, 1, 1, 2, 2, 2]
