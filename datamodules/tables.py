"""The one reader of CSV and Parquet files."""

import io
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from datamodules.errors import InputError
from datamodules.files import ESCAPED
from datamodules.folding import folded
from datamodules.samples import compact

_MISSING = pa.array(["", "?", "na", "n/a", "nan", "null"])
_TITLE_ROWS = 20


class Table:
    """A file's cells by column. Column names are matched whatever their letter case and outer spaces.

    CSV cells stay text until they are asked for as numbers, so a family called `NA` and an id with
    leading zeros survive.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self._cells: dict[str, pa.ChunkedArray] = {}
        self._comma_column: str | None = None
        cells = _read_parquet(file) if file.suffix.lower() in (".parquet", ".pq") else _read_csv(file)
        self.columns: list[str] = cells.column_names
        self.row_count: int = cells.num_rows
        if not self.row_count:
            raise InputError(f"{file} has no data rows.")
        if twice := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise InputError(f"{file} has several columns named {twice[0]!r}. Give each its own name.")
        self._cells = dict(zip(self.columns, cells.columns, strict=True))
        self._by_folded = {folded(name): name for name in reversed(self.columns)}

    def __del__(self) -> None:
        self._cells.clear()
        pa.default_memory_pool().release_unused()  # Arrow would hold the file's memory through training.

    def has(self, name: str) -> bool:
        return folded(name) in self._by_folded

    def choose(self, key: str, given: object, usual: Sequence[str]) -> str:
        """The column that the setting `key` names, or else the first of the `usual` ones."""
        if given is None and not any(map(self.has, usual)):
            raise InputError(f"{self.file} has no column {' or '.join(usual)}. Name the one to use with {key}=NAME.")
        return self.column(next(filter(self.has, usual)) if given is None else str(given))

    def column(self, name: str) -> str:
        """The file's spelling of the column `name`."""
        if name in self._cells:
            return name
        if folded(name) in self._by_folded:
            return self._by_folded[folded(name)]
        shown = self.columns if len(self.columns) <= 12 else [*self.columns[:6], "...", *self.columns[-6:]]
        raise InputError(f"{self.file} has no column {name!r}. Its columns are: {', '.join(map(repr, shown))}.")

    def text(self, name: str) -> np.ndarray:
        """A column as trimmed text. An empty cell is "". What `csv_writer` made inert comes back."""
        return np.array(pc.replace_substring_regex(self._text(self.column(name)), ESCAPED, r"\1").to_pylist(), str)

    def names(self, name: str) -> np.ndarray:
        """A column of class names. Names that differ only in letter case take the commonest spelling."""
        spellings, numbers, counts = np.unique(self.text(name), return_inverse=True, return_counts=True)
        commonest = {folded(spelling): spelling for spelling in spellings[np.argsort(counts, kind="stable")]}
        return np.array([commonest[folded(spelling)] for spelling in spellings])[numbers]

    def months(self, name: str) -> np.ndarray:
        """A column of ISO 8601 dates or times as "YYYY-MM" in UTC. An empty cell is ""."""
        spellings, numbers = np.unique(self.text(name), return_inverse=True)
        try:
            times = [
                datetime.fromisoformat(text + "-01" * (len(text) == 7)) if text else None for text in spellings.tolist()
            ]
        except ValueError as error:
            raise InputError(f"{self.file}: column {name!r} must hold dates such as 2019-08-29. {error}.") from error
        utc = (time and (time - (time.utcoffset() or timedelta())) for time in times)
        return np.array([f"{time.year:04}-{time.month:02}" if time else "" for time in utc])[numbers]

    def numbers(self, names: Sequence[str], gaps: bool = False, advice: str = "") -> np.ndarray:
        """These columns as a feature matrix, checked and stored as `compact` does.

        Args:
            gaps: Allow missing cells, such as an empty one or `?`, as NaN.
            advice: Ends the message about a column of text.
        """
        columns = [self._numbers(name, advice) for name in names]
        if self._comma_column and (dotted := next((name for name in names if self._has_dots(name)), None)):
            raise InputError(
                f"{self.file}: column {self._comma_column!r} has decimal commas, so the points in column "
                f"{dotted!r} may mark thousands. Save the file without thousands marks, with one decimal mark."
            )
        matrix = np.empty((self.row_count, len(names)), np.result_type(*{column.dtype for column in columns}))
        for start in range(0, len(columns), 64):  # Transposed in strips, which stay in the cache.
            matrix[:, start : start + 64] = np.stack(columns[start : start + 64]).T
        return compact(matrix, str(self.file), list(names), gaps)

    def _text(self, name: str) -> pa.ChunkedArray:
        try:
            return _trimmed(self._cells[name])
        except pa.ArrowException as error:
            raise InputError(f"{self.file}: column {name!r} holds neither numbers nor text: {error}") from error

    def _numbers(self, name: str, advice: str) -> np.ndarray:
        cells = self._cells[name]
        if pa.types.is_boolean(cells.type):
            cells = cells.cast(pa.int8())
        if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
            try:
                cells = self._parsed(name)
            except pa.ArrowInvalid as error:
                raise InputError(f"{self.file}: column {name!r} must hold numbers. {error}.{advice}") from error
        values = cells.to_numpy()
        return values if values.itemsize == 1 else compact(values[:, None], str(self.file), [name], gaps=True).ravel()

    def _parsed(self, name: str) -> pa.ChunkedArray:
        text = self._text(name)
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid:
            text = pc.if_else(pc.is_in(pc.utf8_lower(text), _MISSING), None, text)
        if _all_match(text, "(?i)^(true|false)$"):
            return text.cast(pa.bool_()).cast(pa.int8())
        if len(with_comma := text.filter(pc.match_substring(text, ","))):
            if _all_match(with_comma, r"^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"):
                raise pa.ArrowInvalid(f"The comma in {with_comma[0]} may mark thousands or decimals: write 1234.5")
            if _all_match(with_comma, r"^[-+]?\d*,\d+([eE][-+]?\d+)?$"):
                text, self._comma_column = pc.replace_substring(text, ",", "."), name
        return text.cast(pa.float64())

    def _has_dots(self, name: str) -> bool:
        cells = self._cells[name]
        return pa.types.is_string(cells.type) and bool(pc.any(pc.match_substring(cells, ".")).as_py())


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.fill_null(pc.utf8_trim_whitespace(cells.cast(pa.string())), "")


def _all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())


def _read_parquet(file: Path) -> pa.Table:
    try:
        return pq.ParquetFile(file).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} cannot be read as Parquet: {error}") from error


def _read_csv(file: Path) -> pa.Table:
    """DuckDB finds the separator. It is given lines with one kind of ending, and no blank ones."""
    import duckdb

    try:
        with pa.input_stream(file, compression="detect") as stream:
            content = b"\n".join(line for line in stream.read().splitlines() if line.strip())
        if not content:
            return pa.table({})
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            cells = database.read_csv(
                io.BytesIO(content), header=False, all_varchar=True, comment="", quotechar='"'
            ).to_arrow_table()
    except (duckdb.Error, OSError) as error:
        reason = " ".join(str(error).splitlines()[:3])
        raise InputError(f"{file} cannot be read as CSV in UTF-8 with equal rows: {reason}") from error
    if cells.num_columns == 1 and any(mark in str(cells.column(0)[0]) for mark in ",;\t"):
        raise InputError(f"{file} has rows with different numbers of cells. Is it cut short, or a quote missing?")
    return _under_header(cells)


def _under_header(cells: pa.Table) -> pa.Table:
    """Name the columns by the first row that is more than half filled, and leave out empty rows and columns."""
    top = np.array([_trimmed(column[:_TITLE_ROWS]).to_pylist() for column in cells.columns], object).T
    filled = (top != "").sum(1)
    header = int(np.argmax(2 * filled > filled.max()))
    cells = cells.slice(header + 1).rename_columns(top[header].tolist())
    used = [i for i, name in enumerate(top[header]) if name or cells.column(i).null_count < cells.num_rows]
    has_value = np.zeros(cells.num_rows, bool)
    for column in cells.columns:
        has_value |= pc.not_equal(_trimmed(column), "").to_numpy()
        if has_value.all():
            return cells.select(used)
    return cells.select(used).filter(has_value)
