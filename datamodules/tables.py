"""The one reader of CSV and Parquet files."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from datamodules.errors import InputError
from datamodules.samples import compact


class Table:
    """A file's cells by column. Column names are matched whatever their letter case and outer spaces.

    CSV cells stay text until they are asked for as numbers, so a family called `NA` and an id with
    leading zeros survive.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self._cells: dict[str, pa.ChunkedArray] = {}
        cells = _read_parquet(file) if file.suffix.lower() == ".parquet" else _read_csv(file)
        self._cells = dict(zip(cells.column_names, cells.columns, strict=True))
        self.columns: list[str] = cells.column_names
        self.row_count: int = cells.num_rows
        if not self.row_count:
            raise InputError(f"{file} has no data rows.")

    def __del__(self) -> None:
        self._cells.clear()
        pa.default_memory_pool().release_unused()  # Arrow would hold the file's memory through training.

    def column(self, name: str) -> str:
        """The file's spelling of the column `name`."""
        if name in self._cells:
            return name
        for found in self.columns:
            if found.strip().casefold() == name.strip().casefold():
                return found
        shown = self.columns if len(self.columns) <= 12 else [*self.columns[:6], "...", *self.columns[-6:]]
        raise InputError(f"{self.file} has no column {name!r}. Its columns are: {', '.join(map(repr, shown))}.")

    def text(self, name: str) -> np.ndarray:
        """A column as text without outer spaces. An empty cell is ""."""
        return np.array(pc.fill_null(_trimmed(self._cells[self.column(name)]), "").to_pylist(), str)

    def names(self, name: str) -> np.ndarray:
        """A column of class names. Names that differ only in letter case take the commonest spelling."""
        spellings, numbers, counts = np.unique(self.text(name), return_inverse=True, return_counts=True)
        commonest = {spelling.casefold(): spelling for spelling in spellings[np.argsort(counts, kind="stable")]}
        return np.array([commonest[spelling.casefold()] for spelling in spellings])[numbers]

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """These columns as a feature matrix, checked and stored as `compact` does."""
        columns = [self._numbers(name) for name in names]
        matrix = np.empty((self.row_count, len(names)), np.result_type(*{column.dtype for column in columns}))
        for start in range(0, len(columns), 64):  # Transposed in strips, which stay in the cache.
            matrix[:, start : start + 64] = np.stack(columns[start : start + 64]).T
        return compact(matrix, str(self.file), list(names))

    def _numbers(self, name: str) -> np.ndarray:
        cells = self._cells[name]
        if pa.types.is_boolean(cells.type):
            cells = cells.cast(pa.int8())
        if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
            try:
                cells = _trimmed(cells).cast(pa.float32())
            except pa.ArrowException as error:
                raise InputError(f"{self.file}: column {name!r} must hold numbers. {error}.") from error
        return np.asarray(cells.to_numpy())


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(cells.cast(pa.string()))


def _read_parquet(file: Path) -> pa.Table:
    try:
        return pq.ParquetFile(file).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} cannot be read as Parquet: {error}") from error


def _read_csv(file: Path) -> pa.Table:
    """DuckDB finds the separator, the quoting and any title rows."""
    import duckdb

    offline: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with duckdb.connect(config=offline) as database:
            query = "FROM read_csv(?, header = true, all_varchar = true, hive_partitioning = false)"
            cells = database.sql(query, params=[glob.escape(str(file.resolve()))]).to_arrow_table()
    except duckdb.Error as error:
        raise InputError(f"{file} cannot be read as CSV: {' '.join(str(error).splitlines()[:3])}") from error
    filled = np.zeros(cells.num_rows, bool)
    for column in cells.columns:
        filled |= pc.fill_null(pc.not_equal(_trimmed(column), ""), False).to_numpy()
        if filled.all():
            return cells
    return cells.filter(filled)
