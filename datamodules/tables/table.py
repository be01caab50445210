"""A table's columns by name, as text, class names, months or numbers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import InputError
from datamodules.io.csv_files import as_array, unescaped
from datamodules.io.signatures import check_is_data
from datamodules.labels.normalising import class_key, normalised
from datamodules.samples import compact
from datamodules.tables.cells import UNNAMED, Cells
from datamodules.tables.dates import PLAIN_TIME, months_of
from datamodules.tables.faults import listed
from datamodules.tables.formats import delimited
from datamodules.tables.formats.unpacking import pieces, reading, unpacked
from datamodules.tables.numbers import Numbers, as_text
from datamodules.tables.totals import total_cells

_HELD_WHOLE, _WATCHED = 16, 8


class Table:
    """A file's cells by column. Column names are matched whatever their letter case and outer spaces.

    Cells stay text until they are asked for as numbers, so a family called `NA` and an id with leading zeros
    survive. The file is read when cells are asked for, and only those are kept: see `expect`.

    Args:
        sheet: Of a workbook.
        header: Whether the first row names the columns, where its cells do not tell.
        cells: Of a table that is in memory, which `file` then only names in messages.

    Attributes:
        total_words: For each column that was named to `watch`, the rows where it has a word such as `Total`.
    """

    def __init__(
        self, file: Path, sheet: object = None, header: bool | None = None, cells: Cells | None = None
    ) -> None:
        self.file = file
        with reading(file):
            self._cells = cells or _open(file, None if sheet is None else str(sheet), header)
        self.columns, self.has_header = self._cells.columns, self._cells.has_header
        if not self._cells.most_rows:
            raise InputError(f"{file} has no data rows.")
        if twice := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise InputError(
                f"{file} has several columns named {twice[0]!r}. Give each its own name.{self._header_hint()}"
            )
        self._exact = set(self.columns)
        self._by_normalised = {normalised(name): name for name in reversed(self.columns)}
        self._held: dict[str, pa.ChunkedArray] = {}
        self._expected, self._watched = set[str](), set[str]()
        self._rows: int | None = None
        self.total_words = defaultdict[str, list[int]](list)

    @property
    def row_count(self) -> int:
        return self._rows or len(self._text(self.columns[0]))

    def has(self, name: str) -> bool:
        return name in self._exact or normalised(name) in self._by_normalised

    def choose(self, key: str, given: object, usual: Sequence[str]) -> str:
        """The column that the setting `key` names, or else the first of the `usual` ones."""
        if given is None and not any(map(self.has, usual)):
            raise InputError(
                f"{self.file} has no column {' or '.join(usual)}. Name the one to use with {key}=NAME. {self.listing()}"
            )
        return self.column(next(filter(self.has, usual)) if given is None else str(given))

    def column(self, name: str) -> str:
        """The file's spelling of the column `name`."""
        return self.find([name])[0]

    def listing(self) -> str:
        if not self.has_header:
            return (
                "Its first row is data, not a header, so name its columns by number, from 0 to "
                f"{len(self.columns) - 1}: data.label=1 or --label 1 is the second. "
                "If that row is a header, set data.header=true or --header."
            )
        shown = self.columns if len(self.columns) <= 12 else [*self.columns[:6], "...", *self.columns[-6:]]
        return f"Its columns are: {', '.join(repr(name[:80]) for name in shown)}.{self._header_hint()}"

    def _header_hint(self) -> str:
        hint = " If its first row is data, set data.header=false or --no-header, and name columns by number, from 0."
        return hint * (2 * sum(name[:1].isdigit() for name in self.columns) > len(self.columns))

    def find(self, names: Iterable[str]) -> list[str]:
        """As `column` for each. All that are missing are refused at once."""
        wanted = list(names)
        if missing := [name for name in dict.fromkeys(wanted) if not self.has(name)]:
            more = f" and {len(missing) - 20:,} more" * (len(missing) > 20)
            raise InputError(f"{self.file} has no column {', '.join(map(repr, missing[:20]))}{more}. {self.listing()}")
        return [name if name in self._exact else self._by_normalised[normalised(name)] for name in wanted]

    def watch(self, names: Iterable[str] = (), beside: Collection[str] | None = None) -> None:
        """Look for `total_words` in these columns when the file is next read, and in the outer ones `beside` those."""
        others = [] if beside is None else [name for name in self.columns if name not in beside]
        self._watched |= {*names, *others[:_WATCHED], *others[-_WATCHED:]} - self.total_words.keys()

    def expect(self, names: Iterable[str]) -> None:
        """Keep these columns' text when the file is next read, which saves reading it again for each."""
        self._expected |= set(self.find(names))

    def cells(self, name: str) -> pa.Array:
        """A column as trimmed text. An empty cell is "". What `csv_writer` escaped is unescaped."""
        return unescaped(self._text(self.column(name))).cast(pa.large_string()).combine_chunks()

    def text(self, name: str) -> np.ndarray:
        """`cells` for NumPy."""
        return as_array(self.cells(name))

    def distinct(self, name: str, without: str = "") -> tuple[list[str], np.ndarray]:
        """A column's different texts, less the pattern `without`, and each row's place among them."""
        text = self._text(self.column(name))
        if without:
            text = pc.replace_substring_regex(text, without, "")
        coded = text.dictionary_encode().combine_chunks()
        return unescaped(coded.dictionary).to_pylist(), coded.indices.to_numpy()

    def names(self, name: str, meant: Callable[[list[str]], list[str]] = list) -> np.ndarray:
        """A column of class names, with "" for `?`. Those that differ in case or spacing take the commonest form.

        `meant` is given the different names, and returns what each stands for.
        """
        spellings, codes = self.distinct(name)
        by_count = sorted(zip(np.bincount(codes).tolist(), spellings, strict=True))
        commonest = {class_key(spelling): spelling for _, spelling in by_count} | {"?": ""}
        return np.array(meant([commonest[class_key(spelling)] for spelling in spellings]))[codes]

    def months(self, name: str, order: str | None = None) -> np.ndarray:
        """A column of dates or times as "YYYY-MM" in UTC. An empty cell is "". `order` is dmy, mdy or ymd."""
        spellings, codes = self.distinct(name, PLAIN_TIME)
        return np.array(months_of(spellings, f"{self.file}: column {name!r}", order))[codes]

    def numbers(self, names: Sequence[str], gaps: bool = False) -> np.ndarray:
        """These columns as a feature matrix, checked and stored as `compact` does. `gaps` allows missing cells."""
        numbers = self.fill({name: place for place, name in enumerate(names)}, len(names))
        if causes := [*map(numbers.describe, numbers.words), *numbers.doubtful_marks()]:
            raise InputError(listed(self.file, causes))
        return compact(numbers.matrix, str(self.file), list(names), gaps)

    def fill(
        self, places: dict[str, int], width: int, strays: bool = False, skip: Sequence[int] = (), thousands: str = ""
    ) -> Numbers:
        """These columns at these places of a matrix, unchecked. See `Numbers`."""
        with reading(self.file):
            shape = (self._rows or self._cells.most_rows, width)
            numbers = Numbers(self.file, places, shape, thousands, self._cells.doubtful_points, strays, skip)
        if places and places.keys() <= self._held.keys() and not self._watched:
            numbers.add(0, pa.table({name: self._held[name] for name in places}))
        else:
            self._read(numbers)
        numbers.matrix = numbers.matrix[: self.row_count]
        marks = numbers.shown_thousands
        return self.fill(places, width, strays, skip, marks) if marks and not thousands else numbers

    def _text(self, name: str) -> pa.ChunkedArray:
        if name not in self._held:
            self.expect(self.columns if len(self.columns) <= _HELD_WHOLE and not self._rows else [name])
            self._read(None)
        return as_text(self._held[name], f"{self.file}: column {name!r}")

    def _read(self, numbers: Numbers | None) -> None:
        parts: dict[str, list[pa.Array]] = {name: [] for name in self._expected - self._held.keys()}
        needed = {*parts, *self._watched, *(numbers.places if numbers else ())}
        wanted = [name for name in self.columns if name in needed]
        rows, may_repeat = 0, False
        with reading(self.file):
            for first, tile in self._cells.tiles(wanted or self.columns[:1]):
                rows = first + tile.num_rows
                may_repeat |= not self._rows and len(_header_rows(tile)) > 0
                for name in parts.keys() & tile.column_names:
                    parts[name] += tile[name].chunks
                for name in self._watched.intersection(tile.column_names):
                    self.total_words[name] += (first + total_cells(tile[name])).tolist()
                if numbers:
                    numbers.add(first, tile)
            self._watched.clear()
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
                row = first + rows[0]
                raise InputError(f"{self.file} repeats its header in row {row} (counted from 0). Delete it.")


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


def _open(file: Path, sheet: str | None, header: bool | None) -> Cells:
    """The format is told by the first bytes, whatever the file is called."""
    check_is_data(file)
    with unpacked(file) as stream:
        start = stream.read(4)
    is_workbook = start in (b"PK\3\4", b"\xd0\xcf\x11\xe0")
    if sheet is not None and not is_workbook:
        raise InputError(f"{file} is no Excel workbook, so it has no sheet {sheet!r}.")
    if start != b"PAR1" and not is_workbook:
        return delimited.read(file, header)
    with file.open("rb") as stream:
        is_plain = stream.read(4) == start
    if start == b"PAR1":
        from datamodules.tables.formats import parquet

        return parquet.read(file, file if is_plain else _in_memory(file))
    from datamodules.tables.formats import workbook

    return workbook.read(file, _in_memory(file), sheet, header)


def _in_memory(file: Path) -> BytesIO:
    content = BytesIO(bytes(sum(map(len, pieces(file)))))  # The limit is tested before any memory is taken.
    content.writelines(pieces(file))
    content.seek(0)
    return content
