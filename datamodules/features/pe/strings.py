"""A file's strings: the runs of five or more bytes from 0x20 to 0x7F."""

from typing import Any

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from datamodules.features.pe.byte_counts import compiled
from datamodules.features.pe.records import Strings

_ONES, _GATHER = np.uint64(0x0101010101010101), np.uint64(0x0102040810204080)


def statistics(content: np.ndarray, edges: np.ndarray) -> Strings:
    """EMBER's, with its counts of four patterns. `edges` are from `find`."""
    letters, patterns = _count(content, edges)
    count, total = len(edges) // 2, int(letters.sum())
    shares = letters[letters > 0].astype(np.float32) / np.float32(total)
    entropy = float((-shares * np.log2(shares)).sum())
    return Strings(count, total / max(1, count), letters.tolist(), total, entropy, *patterns)


@compiled
def find(content: np.ndarray) -> np.ndarray:
    """Each string's start and end in turn. With one bit for each byte, 64 of them are tested at once."""
    words, flags = content[: len(content) // 8 * 8].view(np.uint64), np.zeros(len(content) // 64 * 8 + 16, np.uint8)
    for i in range(len(words)):
        printable = ((words[i] >> np.uint64(5)) | (words[i] >> np.uint64(6))) & ~(words[i] >> np.uint64(7)) & _ONES
        flags[i] = (printable * _GATHER) >> np.uint64(56)
    for i in range(8 * len(words), len(content)):
        flags[len(words)] |= (32 <= content[i] < 128) << (i % 8)

    bits, edges, count = flags.view(np.uint64), np.empty(len(content) // 3 + 2, np.int32), 0
    fives_before = inside_before = np.uint64(0)
    for i in range(len(bits) - 1):
        fives = bits[i]  # Where five printable bytes begin.
        for k in range(1, 5):
            fives &= (bits[i] >> np.uint64(k)) | (bits[i + 1] << np.uint64(64 - k))
        inside = fives
        for k in range(1, 5):
            inside |= (fives << np.uint64(k)) | (fives_before >> np.uint64(64 - k))
        changes = inside ^ ((inside << np.uint64(1)) | (inside_before >> np.uint64(63)))
        while changes:
            edges[count] = 64 * i + np.int64(trailing_zeros(changes))  # type: ignore[call-arg]
            count, changes = count + 1, changes & (changes - np.uint64(1))
        fives_before, inside_before = fives, inside
    return edges[:count]


@compiled
def grid(content: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """MORSE's: strings by the top four bits of their FNV-1a hash, and by 16 equal steps from shortest to longest."""
    counts, lengths = np.zeros((16, 16), np.int64), edges[1::2] - edges[::2]
    shortest, longest = (lengths.min(), lengths.max()) if len(lengths) else (0, 0)
    for number in range(len(lengths)):
        digest = 0x811C9DC5
        for byte in content[edges[2 * number] : edges[2 * number + 1]]:
            digest = (digest ^ int(byte)) * 0x01000193 & 0xFFFFFFFF
        counts[digest >> 28, min(15, 16 * (lengths[number] - shortest) // max(1, longest - shortest))] += 1
    return counts


@compiled
def _count(content: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, tuple[int, int, int, int]]:
    urls, keys, letters = 0, 0, np.zeros(256, np.int64)
    for number in range(len(edges) // 2):
        for i in range(edges[2 * number], edges[2 * number + 1]):
            letter = content[np.uint64(i)]
            letters[letter] += 1
            if letter == ord(":"):
                urls += _is_at(content, i - 4, b"http://", 4) or _is_at(content, i - 5, b"https://", 5)
            elif letter == ord("Y"):
                keys += _is_at(content, i - 3, b"HKEY_", 0)
    paths, marks, second, third = np.int32(0), np.int32(0), content[1:], content[2:]
    for i in range(len(second)):
        marks = np.int32(marks + ((content[i] == ord("M")) & (second[i] == ord("Z"))))
    for i in range(len(third)):
        paths = np.int32(paths + ((content[i] | 32 == ord("c")) & (second[i] == ord(":")) & (third[i] == ord("\\"))))
    return letters[32:128], (int(paths), urls, keys, int(marks))


@numba.njit(inline="always")
def _is_at(content: np.ndarray, first: int, pattern: bytes, any_case: int) -> Any:
    """Whether `pattern` begins at `first`. Its first `any_case` letters match in either case."""
    same = 0 <= first <= len(content) - len(pattern)
    for k in range(len(pattern)):
        same = same and content[first + k] | 32 * (k < any_case) == pattern[k]
    return same
