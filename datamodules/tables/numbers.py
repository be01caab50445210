"""Cells as numbers. Many columns are converted in one call, so a wide table costs no more per cell than a long one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import InputError
from datamodules.io.limits import MOST_NAME
from datamodules.labels.classes import MISSING
from datamodules.samples import is_binary, row_blocks

_CELLS_AT_ONCE = 2**17
# How a cell may be written. `grouped` is a number whose comma could mark either thousands or decimals.
_FORMS = {
    "plain": r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$",
    "comma": r"^[-+]?\d*,\d+(e[-+]?\d+)?$",
    "hex": r"^0x[0-9a-f]{1,16}$",
    "grouped": r"^[-+]?[1-9]\d{0,2},\d{3}$",
}
# Numbers that show which mark the table has for thousands.
_THOUSANDS = {
    ",": r"^[-+]?[1-9]\d{0,2}(,\d{3})+\.\d+$",
    ".": r"^[-+]?[1-9]\d{0,2}(\.\d{3})+,\d+$",
    " '\xa0\u202f": "^[-+]?[1-9]\\d{0,2}([ '\xa0\u202f]\\d{3})+([.,]\\d+)?$",
}


class CellError(InputError):
    """A column cannot be read as text."""


def as_text(cells: pa.ChunkedArray, where: str) -> pa.ChunkedArray:
    """Trimmed, with "" for an empty cell."""
    try:
        is_coded = pa.types.is_dictionary(cells.type)
        distinct = pa.chunked_array([chunk.dictionary for chunk in cells.chunks]) if is_coded else cells
        if (pc.max(pc.binary_length(distinct.cast(pa.string()))).as_py() or 0) > MOST_NAME:
            raise CellError(f"{where} has a cell of over {MOST_NAME:,} bytes, the limit for text. Leave it out.")
        return pc.fill_null(pc.utf8_trim_whitespace(cells.cast(pa.string())), "")
    except pa.ArrowException as error:
        raise CellError(f"{where} holds neither numbers nor text: {error}") from error


@dataclass
class Numbers:
    """Fills `matrix` tile by tile: as uint8 while all is 0/1, and then as float32. A missing cell is NaN.

    `places` has the columns to fill. The others stay 0, and so does a cell that holds a word, unless `strays` makes
    it NaN. Text in the rows `skip` is not read.
    `thousands` are marks to leave out of numbers. `shown_thousands` are those that a cell has shown to be such.
    With `doubtful_points`, 1.234 beside 987 needs another cell to show that points are decimal.
    """

    file: Path
    places: dict[str, int]
    shape: tuple[int, int]
    thousands: str
    doubtful_points: bool
    strays: bool
    skip: Sequence[int]

    def __post_init__(self) -> None:
        self.matrix, self._rows = np.zeros(self.shape, np.uint8), 0
        self.shown_thousands, self.word_counts = "", Counter[str]()
        # By kind of cell and then by column, the first such row and cell.
        self._seen = defaultdict[str, dict[str, tuple[int, str]]](dict)

    @property
    def words(self) -> dict[str, tuple[int, str]]:
        """For each column with a cell that is no number, the first such row and cell."""
        return self._seen["word"]

    def add(self, first: int, tile: pa.Table) -> None:
        """The tile's rows begin at row `first`."""
        end = first + tile.num_rows
        self._rows = max(self._rows, end)
        for names, cells in self._strips(tile):
            with np.errstate(over="ignore"):
                values = self._values(first, names, cells).reshape(len(names), -1)
                if self.matrix.dtype == np.uint8 and not is_binary(values):
                    before, self.matrix = self.matrix, np.zeros(self.shape, np.float32)
                    self.matrix[: self._rows] = before[: self._rows]
                places = [self.places[name] for name in names]
                in_order = places == list(range(places[0], places[-1] + 1))
                self.matrix[first:end, slice(places[0], places[-1] + 1) if in_order else places] = values.T

    def describe(self, name: str) -> str:
        """A sentence on a column's cells that are no numbers."""
        (row, cell), more = self.words[name], self.word_counts[name] - 1
        others = f", and {more:,} more such cells" * bool(more)
        return f"column {name!r} must hold numbers, and has {cell[:60]!r} in row {row} (counted from 0){others}."

    def stray_cells(self, text: Collection[str] = ()) -> tuple[dict[str, str], Counter[str]]:
        """For each column but those of `text` that has words or infinite numbers, a sentence and their count.

        With `strays`, the infinite ones become NaN.
        """
        causes = {name: self.describe(name) for name in self.words if name not in text}
        counts = Counter({name: self.word_counts[name] for name in causes})
        name_at = {place: name for name, place in self.places.items()}
        for block in row_blocks(self.matrix) if self.matrix.dtype != np.uint8 else ():
            infinite = np.isinf(self.matrix[block])
            for place in np.flatnonzero(infinite.any(0)).tolist() if infinite.any() else ():
                if (name := name_at[place]) not in text:
                    where = f"row {block.start + infinite[:, place].argmax()}, column {name!r}"
                    causes.setdefault(name, f"there is inf in {where} (counted from 0), or a number beyond float32.")
                    counts[name] += int(infinite[:, place].sum())
                    if self.strays:
                        self.matrix[block][infinite[:, place], place] = np.nan
        return causes, counts

    def doubtful_marks(self, text: Collection[str] = ()) -> Iterator[str]:
        """A sentence on each kind of comma or point that could mark thousands, in the columns that are not `text`."""
        comma, grouped, point = (
            next(((name, cell) for name, (_, cell) in self._seen[sign].items() if name not in text), None)
            for sign in ("comma", "grouped", "point")
        )
        if grouped and not comma:
            yield f"in column {grouped[0]!r}, the comma of {grouped[1]} may mark thousands or decimals. Write 1234.5."
        if comma and point:
            yield (
                f"column {comma[0]!r} has decimal commas ({comma[1]}), so the points in column "
                f"{point[0]!r} may mark thousands. Save the file without thousands marks, with one decimal mark."
            )
            return
        decimal, small, large = (self._seen[sign].keys() - text for sign in ("decimal", "small", "large"))
        for name, (_, cell) in () if decimal else self._seen["point"].items():
            if name in small and name not in large:
                yield (
                    f"in column {name!r}, the point of {cell} may mark thousands or decimals. Save the "
                    "file without thousands marks, or if these are decimals, with commas or tabs between the cells."
                )

    def _strips(self, tile: pa.Table) -> Iterator[tuple[Sequence[str], pa.Array]]:
        """Neighbouring columns of one type, end to end."""
        step = 1 + _CELLS_AT_ONCE // tile.num_rows
        wanted = (pair for pair in zip(tile.column_names, tile.columns, strict=True) if pair[0] in self.places)
        for kind, group in groupby(wanted, lambda pair: pair[1].type):
            same = list(group)
            for start in range(0, len(same), step):
                names, columns = zip(*same[start : start + step], strict=True)
                if not (kind == pa.string() or _is_numeric(kind)):
                    columns = tuple(map(as_text, columns, (f"{self.file}: column {name!r}" for name in names)))
                yield names, pa.concat_arrays([chunk for cells in columns for chunk in cells.chunks])

    def _values(self, first: int, names: Sequence[str], cells: pa.Array) -> np.ndarray:
        if _is_numeric(cells.type):
            return (cells.cast(pa.int8()) if cells.type == pa.bool_() else cells).to_numpy(zero_copy_only=False)
        if self.skip:
            skipped = np.isin(first + np.arange(len(cells) // len(names)), self.skip)
            cells = pc.if_else(np.tile(skipped, len(names)), "0", cells)
        if marks := self.thousands:
            marked = pc.match_substring_regex(cells, rf"^ *[-+]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+([^{marks}\d]\d*)?$")
            cells = pc.if_else(marked, pc.replace_substring_regex(cells, f"[{marks}]", ""), cells)
        try:
            values, signs = cells.cast(pa.float64()).to_numpy(zero_copy_only=False), {}
            if not self._seen["point"].keys() >= set(names) and b"." in cells.buffers()[2].to_pybytes():
                signs["point"] = _flags(pc.match_substring(cells, "."))
        except pa.ArrowInvalid:
            coded = pc.fill_null(cells, "").dictionary_encode()
            distinct, kinds = _spelled(coded.dictionary)
            words = pc.utf8_trim_whitespace(coded.dictionary.filter(kinds["word"]))
            shown = (mark for mark, form in _THOUSANDS.items() if _flags(pc.match_substring_regex(words, form)).any())
            self.shown_thousands = self.shown_thousands or next(shown, "")
            codes = coded.indices.to_numpy()
            if self.strays:
                distinct[kinds["word"]] = np.nan
            values, signs = distinct[codes], {sign: flags[codes] for sign, flags in kinds.items() if flags.any()}
        if self.doubtful_points and self._seen["decimal"].keys() <= self.words.keys():
            # Points that cannot mark thousands; and numbers without a point, under 1,000 and from there on.
            decimal = point = _flags(pc.match_substring(cells, "."))
            if point.any():
                decimal = point & ~_flags(pc.match_substring_regex(cells, r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$"))
            signs |= {"decimal": decimal, "small": ~point & (abs(values) < 1e3), "large": ~point & (abs(values) >= 1e3)}
        for sign, flags in signs.items():
            flags = flags.reshape(len(names), -1)
            if sign == "word":
                self.word_counts.update(dict(zip(names, flags.sum(1).tolist(), strict=True)))
            for column in np.flatnonzero(flags.any(1)).tolist():
                if names[column] not in self._seen[sign]:
                    row = int(flags[column].argmax())
                    self._seen[sign][names[column]] = first + row, cells[column * flags.shape[1] + row].as_py()
        return values


def _spelled(cells: pa.Array) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The value of each cell in any of the forms, and flags for words and for each use of a comma or a point."""
    text = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), "\N{MINUS SIGN}", "-")
    plain, comma, hexadecimal, grouped = (_flags(pc.match_substring_regex(text, form)) for form in _FORMS.values())
    missing, truth = (_flags(pc.is_in(text, pa.array(words))) for words in (MISSING, ["true", "false"]))
    values = np.where(missing, np.nan, _flags(pc.equal(text, "true")))
    values[plain | comma] = pc.replace_substring(text.filter(plain | comma), ",", ".").cast(pa.float64())
    values[hexadecimal] = text.filter(hexadecimal).cast(pa.uint64())
    word = ~(plain | comma | hexadecimal | missing | truth)
    point = plain & _flags(pc.match_substring(text, "."))
    return values, {"word": word, "comma": comma & ~grouped, "grouped": grouped, "point": point}


def _flags(cells: pa.Array) -> np.ndarray:
    return pc.fill_null(cells, False).to_numpy(zero_copy_only=False)


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))
