"""Writing CSV files in which text stays text, and reading that text back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from datamodules.files import atomic
from datamodules.runtime.threads import in_threads

Arrow: TypeAlias = pa.Array | pa.ChunkedArray
Column: TypeAlias = np.ndarray | Arrow | Sequence[Any]
_FORMULA = r"([\s\v\x1c-\x1f\x85\pZ]*[=+\-@]|['\t\r])"
_NEGATIVE = r"^-\d+(\.\d+)?(e-\d+)?$"
_ROWS_AT_ONCE = 2**16


@contextmanager
def csv_writer(path: Path, header: Iterable[str]) -> Iterator[Callable[[Iterable[Column]], None]]:
    """A function that adds columns' cells to an atomic file. None and NaN are empty cells.

    Text that a spreadsheet would run gets a leading apostrophe.
    """
    with atomic(path) as draft, draft.open("wb") as file:

        def write(columns: Iterable[Column]) -> None:
            columns = list(columns)
            starts = range(0, max(map(len, columns), default=0), _ROWS_AT_ONCE)
            file.writelines(in_threads(partial(_lines, columns), starts))

        write([name] for name in header)
        yield write


def write_csv(path: Path, columns: Mapping[str, Column]) -> None:
    """Write whole columns as `csv_writer` does."""
    with csv_writer(path, columns) as write:
        write(columns.values())


def as_cells(column: Column) -> Arrow:
    """An array of numbers stays numbers, and all else is text."""
    if isinstance(column, Arrow):
        return column
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "iufSUT":
        return pa.array([None if cell is None else str(cell) for cell in column], pa.large_string())
    if column.dtype.kind in "SUT":
        return pa.array(column.tolist(), pa.large_string())
    return pa.array(column, from_pandas=True)


def as_array(text: Arrow) -> np.ndarray:
    """Arrow's text as NumPy's of variable width, where one long cell does not widen every row."""
    array = np.empty(len(text), np.dtypes.StringDType())
    for start in range(0, len(text), _ROWS_AT_ONCE):
        array[start : start + _ROWS_AT_ONCE] = text[start : start + _ROWS_AT_ONCE].to_numpy(zero_copy_only=False)
    return array


def unescaped(text: Arrow) -> Arrow:
    """Without the apostrophes that `csv_writer` adds."""
    has_any = pc.any(pc.starts_with(text, "'")).as_py()
    return pc.replace_substring_regex(text, f"^'{_FORMULA}", r"\1") if has_any else text


def _escaped(cells: Arrow) -> Arrow:
    if cells.type not in (pa.string(), pa.large_string()):
        return cells
    if not pc.any(risky := pc.match_substring_regex(cells, f"^{_FORMULA}")).as_py():
        return cells
    risky = pc.and_not(risky, pc.match_substring_regex(cells, _NEGATIVE))
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _with_point(floats: Arrow) -> Arrow:
    """Arrow writes 1.0 as 1, and readers that look at the first rows would take the column for whole numbers."""
    text = floats.cast(pa.string())
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
    return pc.if_else(whole, pc.binary_join_element_wise(text, ".0", ""), text)


def _lines(columns: Sequence[Column], start: int) -> pa.Buffer:
    """Arrow quotes all text or none, so a block has quotes only if a cell needs them."""
    parts = (as_cells(column[start : start + _ROWS_AT_ONCE]) for column in columns)
    cells = [_with_point(part) if pa.types.is_floating(part.type) else _escaped(part) for part in parts]
    table = pa.table(cells, names=list(map(str, range(len(cells)))))

    def written(quoting: str) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        csv.write_csv(table, sink, csv.WriteOptions(include_header=False, quoting_style=quoting))
        return sink.getvalue()

    try:
        return written("none")
    except pa.ArrowInvalid:
        return written("needed")
