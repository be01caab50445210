"""Rows as bits, the Tanimoto similarity of those, and a support vector machine with it as the kernel.

With c bits in common and n bits in all, two rows have the similarity (c + 1) / (n + 1).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from datamodules.runtime.threads import for_rows

_BITS_EACH_SIDE, _MOST_LEVELS, _SAMPLED_ROWS = 2048, 8, 2048
_TOLERANCE, _OVERSHOOT = 0.1, 1.5
compiled: Callable[..., Any] = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@dataclass(frozen=True)
class Cuts:
    """Bit i says that column `columns[i]` is above `cuts[i]`, or where `below[i]` at most that."""

    columns: np.ndarray
    cuts: np.ndarray
    below: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray) -> "Cuts":
        """A 0/1 column is a bit. Any other sets more bits the further it is from its median."""
        rows = features[:: 1 + len(features) // _SAMPLED_ROWS]
        binary = ((rows == 0) | (rows == 1)).all(0)
        levels = np.clip(_BITS_EACH_SIDE // rows.shape[1], 1, _MOST_LEVELS)
        shares = np.arange(1, levels + 1) / (2 * levels + 1)
        low, high = np.quantile(rows[:, ~binary].astype(np.float32), [shares, 1 - shares], 0, method="nearest")
        bits = [(column, 0.5, False) for column in np.flatnonzero(binary)]
        for column, lows, highs in zip(np.flatnonzero(~binary), np.nextafter(low, -np.inf).T, high.T, strict=True):
            bits += [(column, cut, True) for cut in set(lows)] + [(column, cut, False) for cut in set(highs)]
        columns, cuts, below = map(np.array, zip(*sorted(bits), strict=True))
        # With the commonest bits first, most of a sparse row's words are 0 and can be skipped.
        order = np.argsort(-((rows[:, columns] > cuts) != below).sum(0), kind="stable")
        return cls(columns[order], cuts[order].astype(np.float32), below[order])

    @property
    def words(self) -> int:
        return -(-len(self.columns) // 64)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Rows x words of 64 bits."""
        packed = np.zeros((len(features), 8 * self.words), np.uint8)

        def fill(rows: slice) -> None:
            bits = np.packbits((features[rows].take(self.columns, 1) > self.cuts) != self.below, axis=1)
            packed[rows, : bits.shape[1]] = bits

        for_rows(fill, len(features), len(self.columns))
        return packed.view("<i8")


def fit_machine(bits: np.ndarray, labels: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Each row's signed weight in a machine with no bias. A row's weight is at most its cost."""
    signs = (2 * labels - 1).astype(np.float32)
    return signs * _ascend(bits, _sizes(bits), bits.T.copy(), signs, costs.astype(np.float32))


def margins(bits: np.ndarray, support: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The machine's output for each row, and that row's highest similarity to a support row."""
    by_word, sizes, (sums, nearest) = support.T.copy(), _sizes(support), np.empty((2, len(bits)), np.float32)

    def fill(rows: slice) -> None:
        sums[rows], nearest[rows] = _margins(bits[rows], _sizes(bits[rows]), by_word, sizes, weights)

    for_rows(fill, len(bits))
    return sums, nearest


def among(bits: np.ndarray) -> np.ndarray:
    """The similarity of every pair of these rows."""
    return _among(bits, _sizes(bits), bits.T.copy())


def _sizes(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits.view(np.uint64)).sum(1, dtype=np.float32) + 1


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@compiled
def _similarities(row: np.ndarray, size: np.float32, by_word: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    common = np.ones(len(sizes), np.int64)
    for number, word in enumerate(row):
        if word:
            others = by_word[number]
            for other in range(len(common)):
                common[other] += _count_bits(word & others[other])  # type: ignore[call-arg]
    similarities = np.empty(len(sizes), np.float32)
    for other in range(len(common)):
        both = np.float32(np.int32(common[other]))
        similarities[other] = both / (size + sizes[other] - both)
    return similarities


@compiled
def _among(bits: np.ndarray, sizes: np.ndarray, by_word: np.ndarray) -> np.ndarray:
    similarities = np.empty((len(bits), len(bits)), np.float32)
    for row in range(len(bits)):
        similarities[row] = _similarities(bits[row], sizes[row], by_word, sizes)
    return similarities


@compiled
def _margins(
    bits: np.ndarray, sizes: np.ndarray, by_word: np.ndarray, support_sizes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    sums, nearest = np.empty(len(bits), np.float32), np.empty(len(bits), np.float32)
    for row in range(len(bits)):
        similarities = _similarities(bits[row], sizes[row], by_word, support_sizes)
        total, highest = np.float32(0), np.int32(0)
        ordered = similarities.view(np.int32)  # Positive floats sort as their bits do, and integers vectorise.
        for other in range(len(similarities)):
            total += similarities[other] * weights[other]
            highest = max(highest, ordered[other])
        sums[row], nearest.view(np.int32)[row] = total, highest
    return sums, nearest


@compiled
def _ascend(bits: np.ndarray, sizes: np.ndarray, by_word: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> Any:
    """Greedy coordinate ascent on the dual. It needs one line of the kernel matrix at a time, and stores none."""
    weights, slopes, steps = np.zeros_like(costs), np.ones_like(costs), np.minimum(costs, np.float32(1))
    while True:
        row = np.argmax(steps)
        if not steps[row] >= _TOLERANCE:
            return weights
        new = np.float32(min(max(weights[row] + _OVERSHOOT * slopes[row], 0), costs[row]))
        change, weights[row] = (new - weights[row]) * signs[row], new
        similarities = _similarities(bits[row], sizes[row], by_word, sizes)
        for other in range(len(similarities)):
            slopes[other] -= change * signs[other] * similarities[other]
            steps[other] = abs(min(max(slopes[other], -weights[other]), costs[other] - weights[other]))
