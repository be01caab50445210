"""What is counted in a file's bytes, whether or not it is an executable."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from datamodules.features.records import Strings

WINDOW, STEP, SHORTEST_STRING = 2048, 1024, 5
# -p log2 p for each count in a window. EMBER divides by 2,048 even in a shorter file.
_SHARES = np.arange(1, WINDOW + 1, dtype=np.float32) / WINDOW
_TERMS = np.r_[np.float32(0), -_SHARES * np.log2(_SHARES)]
compiled: Callable[..., Any] = numba.njit(cache=True, nogil=True)


def count(content: np.ndarray, for_morse: bool) -> tuple[tuple[list[int], list[int], Strings], list[int] | None]:
    """A record's `histogram`, `byteentropy` and `strings`; and on request MORSE's two 16 x 16 grids, end to end."""
    histogram, nibbles, entropies = _windows(content, _TERMS)
    by_entropy = _grid(np.minimum(15, (2 * entropies).astype(int)), nibbles)
    counts = histogram.tolist(), by_entropy.ravel().tolist(), _string_statistics(content)
    if not for_morse:
        return counts, None
    bins = np.minimum(15, 16 * (entropies - entropies.min()) / (np.ptp(entropies) or 1)).astype(int)
    return counts, np.r_[_grid(bins, nibbles).T.ravel(), _string_grid(content).ravel()].tolist()


def _grid(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """16 x 16: each line of `counts` added to the line that `rows` names."""
    cells = (16 * rows[:, None] + np.arange(16)).ravel()
    return np.bincount(cells, counts.ravel(), 256).astype(np.int64).reshape(16, 16)


def _string_statistics(content: np.ndarray) -> Strings:
    """EMBER's statistics of the runs of five or more bytes from 0x20 to 0x7F, and its counts of four patterns."""
    count, letters, patterns = _strings(content)
    total = int(letters.sum())
    shares = letters[letters > 0].astype(np.float32) / np.float32(total)
    entropy = float(np.sum(-shares * np.log2(shares)))
    return Strings(count, total / max(1, count), letters.tolist(), total, entropy, *patterns)


@compiled
def _windows(content: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The byte histogram; each window's counts of high nibbles; and each window's entropy, from 0 to 8."""
    steps = np.zeros((len(content) // STEP + 2, 16), np.int32)
    tables, seen = np.zeros((4, 256), np.uint32), np.zeros(16, np.int64)  # Four, so equal bytes do not wait in turn.
    for step in range(len(steps)):
        part = content[step * STEP : (step + 1) * STEP]
        for i in range(len(part) // 4):
            for k in range(4):
                tables[k, part[np.uint64(4 * i + k)]] += 1
        for byte in part[len(part) // 4 * 4 :]:
            tables[0, byte] += 1
        for nibble in range(16):
            total = np.uint32(0)
            for j in range(16):
                byte = np.uint64(16 * nibble + j)
                total += tables[0, byte] + tables[1, byte] + tables[2, byte] + tables[3, byte]
            steps[step, nibble], seen[nibble] = total - seen[nibble], total
    count = max(1, len(content) // STEP - 1)
    counts, entropies, used = (
        steps[:count] + steps[1 : count + 1],
        np.empty(count, np.float32),
        np.empty(16, np.float32),
    )
    for window in range(count):
        size = 0
        for nibble in range(16):
            used[size] = terms[counts[window, nibble]]
            size += counts[window, nibble] > 0
        entropies[window] = 2 * _sum_as_numpy(used, size)
    return tables.astype(np.int64).sum(0), counts, entropies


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


@numba.njit(inline="always")
def _next_string(content: np.ndarray, start: int) -> tuple[int, int]:
    """The start and end of the first string from `start` on. They are equal if there is none."""
    run, rest = 0, content[start:]
    for i in range(len(rest)):
        longer = (run + 1) * (np.uint8(rest[i] - 32) < 96)
        if run - longer >= SHORTEST_STRING:  # One test that seldom holds, where two would be mispredicted.
            return start + i - run, start + i
        run = longer
    return len(content) - run * (run >= SHORTEST_STRING), len(content)


@compiled
def _strings(content: np.ndarray) -> tuple[int, np.ndarray, tuple[int, int, int, int]]:
    count, urls, keys, letters = 0, 0, 0, np.zeros(256, np.int64)
    start, end = _next_string(content, 0)
    while start < end:
        count, text = count + 1, content[start:end]
        for i in range(len(text)):
            letters[text[i]] += 1
            if text[i] == ord("/"):
                urls += _ends_with(text, i, b"http://", 4) or _ends_with(text, i, b"https://", 5)
            elif text[i] == ord("_"):
                keys += _ends_with(text, i, b"HKEY_", 0)
        start, end = _next_string(content, end)
    paths, marks, second, third = np.int32(0), np.int32(0), content[1:], content[2:]
    for i in range(len(second)):
        marks = np.int32(marks + ((content[i] == ord("M")) & (second[i] == ord("Z"))))
    for i in range(len(third)):
        paths = np.int32(paths + ((content[i] | 32 == ord("c")) & (second[i] == ord(":")) & (third[i] == ord("\\"))))
    return count, letters[32:128], (int(paths), urls, keys, int(marks))


@compiled
def _string_grid(content: np.ndarray) -> np.ndarray:
    """Strings by the top four bits of their FNV-1a hash, and by 16 equal steps from the shortest to the longest."""
    grid, shortest, longest = np.zeros((16, 16), np.int64), len(content), 0
    for counting in (False, True):
        start, end = _next_string(content, 0)
        while start < end:
            shortest, longest = min(shortest, end - start), max(longest, end - start)
            if counting:
                digest = 0x811C9DC5
                for byte in content[start:end]:
                    digest = (digest ^ int(byte)) * 0x01000193 & 0xFFFFFFFF
                grid[digest >> 28, min(15, 16 * (end - start - shortest) // max(1, longest - shortest))] += 1
            start, end = _next_string(content, end)
    return grid


@numba.njit(inline="always")
def _ends_with(text: np.ndarray, last: int, pattern: bytes, any_case: int) -> bool:
    """Whether `pattern` ends at `last`. Its first `any_case` letters match in either case."""
    first = last + 1 - len(pattern)
    same = first >= 0
    for k in range(len(pattern)):
        same = same and text[first + k] | 32 * (k < any_case) == pattern[k]
    return same
