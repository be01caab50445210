"""Histograms and entropies of a file's bytes, whether or not it is an executable."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np

WINDOW, STEP = 2048, 1024
_STRIDE = 4 * STEP
# -p log2 p for each count in a window. EMBER divides by 2,048 even in a shorter file.
_SHARES = np.arange(1, WINDOW + 1, dtype=np.float32) / WINDOW
_TERMS = np.r_[np.float32(0), -_SHARES * np.log2(_SHARES)]
compiled: Callable[..., Any] = numba.njit(cache=True, nogil=True)


class ByteCounts:
    """All of them from one pass over `content`."""

    def __init__(self, content: np.ndarray) -> None:
        self.content = content
        self._before, self._nibbles, self._entropies = _one_pass(content, _TERMS)

    def histogram(self) -> list[int]:
        return list(self._before[-1].tolist())

    def by_entropy(self) -> np.ndarray:
        """EMBER's 16 x 16: bytes by the entropy of their window, in steps of half a bit, and by their high nibble."""
        return _grid(2 * self._entropies, self._nibbles)

    def by_relative_entropy(self) -> np.ndarray:
        """MORSE's: by high nibble, and by 16 equal steps from the file's lowest entropy to its highest."""
        above = self._entropies - self._entropies.min()
        return _grid(above * np.float32(16 / (above.max() or 1)), self._nibbles).T

    def entropies(self, spans: Sequence[tuple[int, int]]) -> list[float]:
        """In bits a byte, of the part of each (start, length) that is within the file."""
        return list(_span_entropies(self.content, self._before, np.array(spans, np.int64).reshape(-1, 2)).tolist())


@compiled
def _one_pass(content: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The histogram before each stride and of the whole; and each window's high nibbles and entropy, from 0 to 8."""
    steps = np.zeros((len(content) // STEP + 2, 16), np.int32)
    before = np.zeros((len(content) // _STRIDE + 2, 256), np.uint32)
    tables, seen = np.zeros((4, 256), np.uint32), np.zeros(16, np.int64)  # Four, so equal bytes do not wait in turn.
    for step in range(len(steps)):
        part, so_far = (
            content[step * STEP : (step + 1) * STEP],
            before[min(step * STEP // _STRIDE + 1, len(before) - 1)],
        )
        for i in range(len(part) // 4):
            for k in range(4):
                tables[k, part[np.uint64(4 * i + k)]] += 1
        for byte in part[len(part) // 4 * 4 :]:
            tables[0, byte] += 1
        for byte in range(256):
            so_far[byte] = tables[0, byte] + tables[1, byte] + tables[2, byte] + tables[3, byte]
        for nibble in range(16):
            total = 0
            for low in range(16):
                total += so_far[np.uint64(16 * nibble + low)]
            steps[step, nibble], seen[nibble] = total - seen[nibble], total
    count = max(1, len(content) // STEP - 1)
    nibbles, entropies, used = steps[:count], np.empty(count, np.float32), np.empty(16, np.float32)
    for window in range(count):
        size = 0
        for nibble in range(16):
            nibbles[window, nibble] += steps[window + 1, nibble]
            used[size] = terms[nibbles[window, nibble]]
            size += nibbles[window, nibble] > 0
        entropies[window] = 2 * _sum_as_numpy(used, size)
    return before, nibbles, entropies


@compiled
def _sum_as_numpy(values: np.ndarray, size: int) -> np.float32:
    """In NumPy's order: the last bit can move a window into another bin."""
    total, done = np.float32(0), size // 8 * 8
    if done:
        for i in range(8, done):
            values[i - 8] += values[i]
        total = ((values[0] + values[1]) + (values[2] + values[3])) + (
            (values[4] + values[5]) + (values[6] + values[7])
        )
    for i in range(done, size):
        total += values[i]
    return total


@numba.njit(cache=True)
def _grid(places: np.ndarray, nibbles: np.ndarray) -> np.ndarray:
    grid = np.zeros((16, 16), np.int64)
    for window in range(len(places)):
        for nibble in range(16):
            grid[min(15, int(places[window])), nibble] += nibbles[window, nibble]
    return grid


@numba.njit(cache=True)
def _span_entropies(content: np.ndarray, before: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The whole strides of a span come from `before`, so a thousand overlapping sections cost no more than a few."""
    entropies, counts = np.zeros(len(spans)), np.empty(256, np.int64)
    for number in range(len(spans)):
        start, end = min(spans[number, 0], len(content)), min(spans[number, 0] + spans[number, 1], len(content))
        first, last = -(-start // _STRIDE), end // _STRIDE
        for byte in range(256):
            counts[byte] = before[last, byte] - before[first, byte] if first < last else 0
        head = first * _STRIDE if first < last else end
        for byte in content[start:head]:
            counts[byte] += 1
        for byte in content[max(head, last * _STRIDE) : end]:
            counts[byte] += 1
        for count in counts:
            if count:
                share = count / (end - start)
                entropies[number] -= share * np.log2(share)
    return entropies
