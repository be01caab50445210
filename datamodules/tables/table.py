"""A table's columns by name, as text, class names, months or numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.csv_files import as_array, unescaped
from datamodules.errors import InputError
from datamodules.folding import class_key, folded
from datamodules.samples import compact
from datamodules.tables import delimited
from datamodules.tables.cells import UNNAMED, Cells
from datamodules.tables.dates import PLAIN_TIME, months_of
from datamodules.tables.numbers import Numbers, as_text
from datamodules.tables.unpacking import pieces, reading, unpacked

_HELD_WHOLE = 16


class Table:
    """A file's cells by column. Column names are matched whatever their letter case and outer spaces.

    Cells stay text until they are asked for as numbers, so a family called `NA` and an id with leading zeros
    survive. The file is read when cells are asked for, and only those are kept: see `expect`.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        with reading(file):
            self._cells = _open(file)
        self.columns: list[str] = self._cells.columns
        if not self._cells.most_rows:
            raise InputError(f"{file} has no data rows.")
        if twice := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise InputError(f"{file} has several columns named {twice[0]!r}. Give each its own name.")
        self._exact, self._by_folded = set(self.columns), {folded(name): name for name in reversed(self.columns)}
        self._held: dict[str, pa.ChunkedArray] = {}
        self._expected = set[str]()
        self._rows: int | None = None

    @property
    def row_count(self) -> int:
        return self._rows or len(self._text(self.columns[0]))

    def has(self, name: str) -> bool:
        return folded(name) in self._by_folded

    def choose(self, key: str, given: object, usual: Sequence[str]) -> str:
        """The column that the setting `key` names, or else the first of the `usual` ones."""
        if given is None and not any(map(self.has, usual)):
            raise InputError(f"{self.file} has no column {' or '.join(usual)}. Name the one to use with {key}=NAME.")
        return self.column(next(filter(self.has, usual)) if given is None else str(given))

    def column(self, name: str) -> str:
        """The file's spelling of the column `name`."""
        if name in self._exact:
            return name
        if folded(name) in self._by_folded:
            return self._by_folded[folded(name)]
        raise InputError(f"{self.file} has no column {name!r}. {self.listing()}")

    def listing(self) -> str:
        shown = self.columns if len(self.columns) <= 12 else [*self.columns[:6], "...", *self.columns[-6:]]
        return f"Its columns are: {', '.join(repr(name[:80]) for name in shown)}."

    def expect(self, names: Iterable[str]) -> None:
        """Keep these columns' text when the file is next read, which saves reading it again for each."""
        self._expected |= set(map(self.column, names))

    def cells(self, name: str) -> pa.Array:
        """A column as trimmed text. An empty cell is "". What `csv_writer` made inert comes back."""
        return unescaped(self._text(self.column(name))).cast(pa.large_string()).combine_chunks()

    def text(self, name: str) -> np.ndarray:
        """`cells` for NumPy."""
        return as_array(self.cells(name))

    def distinct(self, name: str, without: str = "") -> tuple[list[str], np.ndarray]:
        """A column's different texts, less the pattern `without`, and each row's place among them."""
        text = self._text(self.column(name))
        coded = (
            (pc.replace_substring_regex(text, without, "") if without else text).dictionary_encode().combine_chunks()
        )
        return unescaped(coded.dictionary).to_pylist(), coded.indices.to_numpy()

    def names(self, name: str) -> np.ndarray:
        """A column of class names, with "" for `?`. Those that differ in case or spacing take the commonest form."""
        spellings, numbers = self.distinct(name)
        by_count = sorted(zip(np.bincount(numbers).tolist(), spellings, strict=True))
        commonest = {class_key(spelling): spelling for _, spelling in by_count} | {"?": ""}
        return np.array([commonest[class_key(spelling)] for spelling in spellings])[numbers]

    def months(self, name: str, order: str | None = None) -> np.ndarray:
        """A column of dates or times as "YYYY-MM" in UTC. An empty cell is "". `order` is dmy, mdy or ymd."""
        spellings, numbers = self.distinct(name, PLAIN_TIME)
        return np.array(months_of(spellings, f"{self.file}: column {name!r}", order))[numbers]

    def numbers(self, names: Sequence[str], gaps: bool = False, advice: str = "") -> np.ndarray:
        """These columns as a feature matrix, checked and stored as `compact` does.

        Args:
            gaps: Allow missing cells, such as an empty one or `?`, as NaN.
            advice: Ends the message about a cell that is no number.
        """
        found = self.fill({name: place for place, name in enumerate(names)}, len(names))
        self.check_numbers(found, advice=advice)
        return compact(found.matrix, str(self.file), list(names), gaps)

    def fill(self, places: dict[str, int], width: int, thousands: str = "") -> Numbers:
        """These columns at these places of a matrix, unchecked."""
        with reading(self.file):
            shape = (self._rows or self._cells.most_rows, width)
            found = Numbers(self.file, places, shape, thousands, self._cells.doubtful_points)
        if places and places.keys() <= self._held.keys():
            found.add(0, pa.table({name: self._held[name] for name in places}))
        else:
            self._read(found)
        found.matrix = found.matrix[: self.row_count]
        return self.fill(places, width, found.thousands) if found.thousands and not thousands else found

    def check_numbers(self, found: Numbers, text: Sequence[str] = (), advice: str = "") -> None:
        """Refuse a cell that is no number or an ambiguous one, but in the columns that are `text`."""
        for name, (row, cell) in found.words.items():
            if name not in text:
                raise InputError(
                    f"{self.file}: column {name!r} must hold numbers, and has {cell[:60]!r} in row {row} (counted "
                    f"from 0). Write numbers as 1234.5, with no unit or thousands mark.{advice}"
                )
        found.check_marks(text)

    def _text(self, name: str) -> pa.ChunkedArray:
        if name not in self._held:
            self.expect(self.columns if len(self.columns) <= _HELD_WHOLE and not self._rows else [name])
            self._read(None)
        return as_text(self._held[name], f"{self.file}: column {name!r}")

    def _read(self, numbers: Numbers | None) -> None:
        parts: dict[str, list[pa.Array]] = {name: [] for name in self._expected - self._held.keys()}
        wanted = [name for name in self.columns if name in parts or (numbers and name in numbers.places)]
        rows, may_repeat = 0, False
        with reading(self.file):
            for first, tile in self._cells.tiles(wanted or self.columns[:1]):
                rows = first + tile.num_rows
                may_repeat |= not self._rows and len(_header_rows(tile)) > 0
                for name in parts.keys() & tile.column_names:
                    parts[name] += tile[name].chunks
                if numbers:
                    numbers.add(first, tile)
            if may_repeat and not all(map(str.isdigit, self.columns)):
                self._check_one_header()
        if not rows or rows != (self._rows or rows):
            raise InputError(f"{self.file} {'changed while it was read' if rows else 'has no data rows'}.")
        self._rows = rows
        self._held |= {name: pa.chunked_array(chunks) for name, chunks in parts.items()}
        pa.default_memory_pool().release_unused()  # Arrow would hold the memory through training.

    def _check_one_header(self) -> None:
        for first, tile in self._cells.tiles(self.columns):
            if len(rows := _header_rows(tile)):
                raise InputError(
                    f"{self.file} repeats its header in row {first + rows[0]} (counted from 0). Delete it."
                )


def _header_rows(tile: pa.Table) -> np.ndarray:
    """Those whose every cell is its column's name, as where files were joined end to end."""
    rows = np.arange(tile.num_rows)
    for place, field in enumerate(tile.schema):
        if field.type != pa.string() or not len(rows):
            return rows[:0]
        cells = pc.utf8_trim(tile[place].take(rows), ' \ufeff"')
        names = [field.name, ""] if UNNAMED.fullmatch(field.name) else [field.name]
        rows = rows[pc.is_in(cells, pa.array(names)).to_numpy()]
    return rows


def _open(file: Path) -> Cells:
    """The format is told by the first bytes, whatever the file is called."""
    with unpacked(file) as stream:
        start = stream.read(4)
    if start not in (b"PAR1", b"PK\3\4", b"\xd0\xcf\x11\xe0"):
        return delimited.read(file)
    with file.open("rb") as stream:
        is_plain = stream.read(4) == start
    if start == b"PAR1":
        from datamodules.tables import parquet

        return parquet.read(file, file if is_plain else _in_memory(file))
    from datamodules.tables import workbook

    return workbook.read(file, _in_memory(file))


def _in_memory(file: Path) -> BytesIO:
    content = BytesIO(bytes(sum(map(len, pieces(file)))))  # The limit is tested before any memory is taken.
    content.writelines(pieces(file))
    content.seek(0)
    return content
