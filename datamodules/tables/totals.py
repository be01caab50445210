"""Rows of totals, as spreadsheets and reports add them to a table."""

from collections.abc import Collection, Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_TOTAL = r"(?i)^\s*((grand\s+|sub-?)?totals?|sum)\s*:?\s*$"
_MOST_TOTALS = 1000  # In a column of text, a word that is commoner than this is one of its values.


def total_cells(cells: pa.ChunkedArray) -> np.ndarray:
    """The rows whose cell is a word such as `Total`. A search of the bytes spares most columns the pattern."""
    if pa.types.is_dictionary(cells.type):
        flags = [np.empty(0, bool)]
        for chunk in cells.chunks:
            codes = total_cells(pa.chunked_array([chunk.dictionary]))
            flags.append(np.isin(pc.fill_null(chunk.indices.cast("int64"), -1), codes))
        return np.flatnonzero(np.concatenate(flags))
    if cells.type in (pa.string(), pa.large_string()):
        content = b"".join(chunk.buffers()[2] or b"" for chunk in cells.chunks).lower()
        if b"total" in content or b"sum" in content:
            return np.flatnonzero(pc.fill_null(pc.match_substring_regex(cells, _TOTAL), False).to_numpy())
    return np.empty(0, int)


def total_rows(words: Mapping[str, list[int]], numeric: Collection[str], matrix: np.ndarray) -> list[int]:
    """Of the rows that have such a word in some column, those that are no samples.

    A file may be called `sum`. So the word must stand in place of a number, or in a row that adds up the rows
    above it (or as the first row, those below), or be its column's only one and in the last row with numbers.
    """
    totals, last = set[int](), len(matrix) - 1
    while any(words.values()) and last and not np.nan_to_num(matrix[last]).any() and np.isnan(matrix[last]).any():
        last -= 1
    for name, rows in words.items():
        if name in numeric:
            totals.update(rows)
        elif len(rows) <= _MOST_TOTALS:
            parts = (matrix[above + 1 : row] if row else matrix[1:] for above, row in pairwise([-1, *rows]))
            others = [row for row, part in zip(rows, parts, strict=True) if not _is_sum(matrix[row], part)]
            totals |= set(rows) - set(others)
            if len(others) == 1 and others[0] >= max(1, last):
                totals.add(others[0])
    return sorted(totals)


def _is_sum(row: np.ndarray, part: np.ndarray) -> bool:
    filled = np.nan_to_num(row) != 0
    return bool(len(part) > 1 and filled.any() and np.allclose(row[filled], np.nansum(part, 0, float)[filled], 1e-3))
