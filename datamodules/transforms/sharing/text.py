"""Blanking every run of text in raw bytes."""

from functools import cache

import numpy as np

_LEAST_RUN = 4  # As in `strings`: bytes of UTF-8, or units of UTF-16.
# Characters that go with any script: white space, Latin-1, punctuation, symbols, and surrogates.
_COMMON = [(0x09, 0x0D), (0x20, 0x7E), (0xA0, 0xFF), (0x2000, 0x21FF), (0xD800, 0xDFFF)]
# Each script is a list of ranges. Any two bytes are some character, so only a run within one script counts.
_PAGES = [*((start, start + 0xFF) for start in range(0x300, 0x2800, 0x100)), (0xFB00, 0xFEFF)]
_ALPHABETS = [[(0x100, 0x36F), (0x1E00, 0x1EFF), page] for page in _PAGES]  # With the other Latin letters and accents.
_EAST_ASIAN = [[(0x3000, 0x30FF), letters, (0xFF01, 0xFFEF)] for letters in [(0x4E00, 0x9FFF), (0xAC00, 0xD7A3)]]


def without_text(content: bytes) -> bytes:
    """Zeros in the place of each run of text in ASCII, UTF-8, or UTF-16 of either byte order.

    ASCII text also reads as Chinese in UTF-16. In the search for that, a text of eight bytes or more therefore counts
    as any characters: otherwise its letters would decide how many of the bytes beside it are blanked.
    """
    cells = np.frombuffer(content + bytes(2 * _LEAST_RUN), np.uint8)
    pairs = np.ndarray(len(cells) - 1, "<u2", cells, strides=1).astype(np.intp)
    alphabets, east_asian = _tables()
    text = _runs(_utf8(cells), 1, len(cells)) | _runs(alphabets.take(pairs), 2, len(cells))
    long = text & _runs(text[1:] & text[:-1], 2, len(cells))
    scripts = east_asian.take(pairs) | (long[:-1] | long[1:]) * np.uint8(255)
    text |= _runs(scripts, 2, len(cells))
    return bytes((cells * ~text)[: len(content)].data)


def _utf8(cells: np.ndarray) -> np.ndarray:
    """Flag the bytes of printable characters and white space."""
    flags, follows = _within(cells, 0x20, 0x7E) | _within(cells, 0x09, 0x0D), _within(cells, 0x80, 0xBF)
    continued = np.ones_like(follows)
    for size, leads in [(2, (0xC2, 0xDF)), (3, (0xE0, 0xEF)), (4, (0xF0, 0xF4))]:
        continued = continued[:-1] & follows[size - 1 :]
        flags |= _spread(_within(cells[: len(continued)], *leads) & continued, size, len(cells))
    return flags


def _within(cells: np.ndarray, first: int, last: int) -> np.ndarray:
    return np.asarray(cells - np.uint8(first) <= last - first)


def _runs(scripts: np.ndarray, step: int, size: int) -> np.ndarray:
    """Flag the bytes of each run of characters, `step` bytes long each, that have a bit of `scripts` in common."""
    shared = scripts
    for _ in range(_LEAST_RUN - 1):
        shared = shared[:-step] & shared[step:]
    return _spread(shared.astype(bool, copy=False), _LEAST_RUN * step, size)


def _spread(starts: np.ndarray, length: int, size: int) -> np.ndarray:
    """`size` flags, set for `length` bytes from each of the flagged `starts`."""
    flags = np.zeros(size, bool)
    for shift in range(length):
        flags[shift : shift + len(starts)] |= starts
    return flags


@cache
def _tables() -> list[np.ndarray]:
    """For each two bytes, bits for their scripts: the low half as little-endian UTF-16, the high as big-endian."""
    tables = []
    for scripts, half in [(_ALPHABETS, 16), (_EAST_ASIAN, 4)]:
        table = np.zeros(2**16, f"u{half // 4}")
        for number, ranges in enumerate(scripts):
            for first, last in ranges + _COMMON:
                table[first : last + 1] |= 1 << number % half  # Scripts that are far apart may share a bit.
        tables.append(table | table.reshape(256, 256).T.ravel() << half)
    return tables
