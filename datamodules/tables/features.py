"""A table's feature columns as a matrix. A column of text becomes one 0/1 feature for each of its values."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import chain, compress

import numpy as np
import pyarrow as pa

from datamodules.errors import InputError
from datamodules.io.limits import check_columns
from datamodules.labels.classes import MISSING, OTHER, whole_number
from datamodules.labels.normalising import class_key
from datamodules.quality.advice import Advice
from datamodules.samples import FeatureSpace, Samples, compact, row_blocks
from datamodules.tables import faults
from datamodules.tables.numbers import CellError, Numbers
from datamodules.tables.table import Table
from datamodules.tables.totals import total_cells, total_rows
from datamodules.transforms.text_columns import MOST_VALUES, flag_name

_LEAST_IDS = 20
_BLANK = ("", "?")
_STRAYS_FIX = " Write numbers as 1234.5, or clear the cells. A model trained with data.stray_cells=missing takes them."
# Also numbers with marks or units, versions and dates: as text they would lose their order.
_NUMBER_LIKE = re.compile(r"\W{0,2}\d[\d\W]*([et][\d\W]+z?)?\s*([kmgt]?i?b|[ap]m|utc)?|0x[0-9a-f]+|true|false")


class IdColumns(InputError):
    """All that is wrong are `columns` of text in which nearly every row has a value of its own."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = columns


def totals_error(table: Table, row: int, column: str) -> InputError:
    where = f"Row {row} of {table.file} (counted from 0), {table.cells(column)[row].as_py()!r}"
    return InputError(f"{where}, looks like totals. Delete it, or if it is a sample, move it.")


def learn(table: Table, names: Sequence[str], text: Collection[str], strays: bool, advice: Advice) -> Samples:
    """These columns as rows that have no labels yet: numbers in the file's order, and the columns of text.

    Beside those in `text`, a column is text if words outnumber its numbers. So a typo is refused, or with `strays`
    read as missing.
    """
    plain = [name for name in names if name not in text]
    table.expect(text)
    numbers = table.fill({name: place for place, name in enumerate(plain)}, len(plain), strays)
    table.expect(numbers.words)
    texts, drop, ids = {}, {}, []
    for name in (name for name in names if name in text or name in numbers.words):
        try:
            counts = _values(table, name)
        except CellError as error:
            drop[name] = str(error).removeprefix(f"{table.file}: ")
            continue
        if name not in text and not _mostly_words(counts):
            if cause := faults.unusable(name, counts, numbers, advice):
                drop[name] = cause
            elif len(totals := total_cells(pa.chunked_array([table.cells(name)]))):
                raise totals_error(table, int(totals[-1]), name)
        elif name not in text and len(counts) >= max(_LEAST_IDS, 0.9 * counts.total()):
            cause = f"column {name!r} has another value in nearly every row, as an id."
            drop[name] = f"{cause} If it is one, say {advice.key('id')}."
            ids.append(name)
        else:
            texts[name] = counts
    causes, stray_counts = numbers.stray_cells({*texts, *drop})
    refused, marks = [] if strays else list(causes.values()), list(numbers.doubtful_marks({*texts, *drop}))
    if drop or refused or marks:
        message = faults.refusal(table.file, drop, refused, marks, advice)
        raise InputError(message) if refused or marks or len(drop) > len(ids) else IdColumns(message, ids)
    faults.report_strays(table.file, stray_counts)
    kept = [place for place, name in enumerate(plain) if name not in texts]
    columns, matrix = [plain[place] for place in kept], numbers.matrix
    check_columns(table.file, len(columns) + sum(min(len(counts), MOST_VALUES) for counts in texts.values()))
    matrix = compact(matrix if len(kept) == len(plain) else matrix.take(kept, 1), str(table.file), columns, gaps=True)
    rows, values = np.arange(len(matrix)), {name: sorted(texts[name]) for name in texts}
    codes = np.stack([_codes(table, name, values[name]) for name in values], 1) if values else None
    space = FeatureSpace("table", columns, gaps=True, strays=strays)
    return Samples(space, matrix, rows, rows, text_values=values or None, text_codes=codes)


class Matching:
    """The features of `space`, found by name among a table's columns. `keyed` made its names, if any did."""

    def __init__(self, table: Table, space: FeatureSpace, keyed: Callable[[str], str] | None = None) -> None:
        self._table, self._space, self._keyed, wanted = table, space, keyed, source_columns(space)
        by_key = {keyed(name): name for name in table.columns} if keyed else {}
        if keyed and (missing := len(set(wanted) - by_key.keys())):
            raise InputError(
                f"{table.file} lacks {missing} of the {len(wanted)} columns that are needed. "
                "The model knows their names only as keyed hashes, so compare it with the table that was trained on."
            )
        spelled = dict(zip(wanted, map(by_key.__getitem__, wanted) if keyed else table.find(wanted), strict=True))
        self._columns = [spelled.get(name, name) for name in space.columns or ()]
        self._places = {spelled[name]: place for place, name in enumerate(space.columns or ()) if name in spelled}
        self._texts = {name: spelled[name] for name in space.texts or ()}
        if len(self._places) + len(self._texts) < len(spelled):
            raise InputError(
                f"{table.file} has one column for several features whose names differ only in letter case."
            )
        table.expect(self._texts.values())

    def matrix(self) -> np.ndarray:
        return self._finished(self._filled())

    def matrix_and_totals(self) -> tuple[np.ndarray, list[int]]:
        """With the rows of totals, whose features mean nothing."""
        self._table.watch(beside=self._places)
        if (numbers := self._filled()).words:
            self._table.watch(numbers.words)
            self._table.fill({}, 0)
        totals = total_rows(self._table.total_words, self._places, numbers.matrix)
        return self._finished(self._filled(totals) if totals else numbers), totals

    def samples(self) -> Samples:
        """Rows without labels. Their columns have the table's names, and so have the flags of rare values."""
        others = (flag_name(name, OTHER) for name in self._texts.values())
        plain = {(self._keyed or str)(flag): flag for flag in others}
        flags = self._space.texts or {}
        texts = {self._texts[name]: [plain.get(flag, flag) for flag in flags[name]] for name in flags}
        columns = [plain.get(name, name) for name in self._columns]
        space = replace(self._space, columns=columns, texts=texts, transform=None)
        return Samples(space, self.matrix(), np.empty(0), np.empty(0))

    def blanks(self, matrix: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """A flag for each row with no value at all, and the columns with none."""
        places = list(self._places.values())
        rows = np.full(len(matrix), matrix.dtype != np.uint8 or not places)
        unused = np.full(len(places), matrix.dtype != np.uint8)
        for block in row_blocks(matrix) if unused.any() else ():
            gaps = np.isnan(matrix[block])[:, places]
            rows[block], unused = gaps.all(1), unused & gaps.all(0)
        columns = list(compress(self._places, unused))
        for name in self._texts.values():
            spellings, codes = self._table.distinct(name)
            blank = np.array([text in _BLANK for text in spellings])
            rows &= blank[codes]
            columns += [name] * bool(blank.all())
        return rows, columns

    def _filled(self, skip: Sequence[int] = ()) -> Numbers:
        return self._table.fill(self._places, len(self._columns), self._space.strays, skip)

    def _finished(self, numbers: Numbers) -> np.ndarray:
        (causes, counts), file = numbers.stray_cells(), self._table.file
        strays = [] if self._space.strays else list(causes.values())
        if refused := [*strays, *numbers.doubtful_marks()]:
            raise InputError(faults.listed(file, refused) + _STRAYS_FIX * bool(strays))
        faults.report_strays(file, counts)
        self._set_flags(numbers.matrix)
        return compact(numbers.matrix, str(file), self._columns, self._space.gaps)

    def _set_flags(self, matrix: np.ndarray) -> None:
        place_of = {name: place for place, name in enumerate(self._space.columns or ())}
        for name, flags in (self._space.texts or {}).items():
            spellings, codes = self._table.distinct(self._texts[name])
            column, known = self._texts[name] if self._keyed else name, {flag: place_of[flag] for flag in flags}
            # A stored model may have a flag for the spelling 1.0, so the text as written comes first.
            choices = ([] if text in _BLANK else [class_key(text), _value(text), OTHER] for text in spellings)
            named = (((self._keyed or str)(flag_name(column, value)) for value in values) for values in choices)
            places = np.array([next((known[flag] for flag in row if flag in known), -1) for row in named])[codes]
            matrix[places >= 0, places[places >= 0]] = 1


def source_columns(space: FeatureSpace) -> list[str]:
    """The table's columns that the features are made from."""
    flags = set(chain.from_iterable((space.texts or {}).values()))
    return [*(name for name in space.columns or () if name not in flags), *(space.texts or ())]


def _codes(table: Table, name: str, values: Sequence[str]) -> np.ndarray:
    spellings, places = table.distinct(name)
    code_of = {value: code for code, value in enumerate(values)}
    return np.array([code_of.get(_value(text), -1) for text in spellings], np.int32)[places]


def _value(text: str) -> str:
    return whole_number(text) or class_key(text)


def _values(table: Table, name: str) -> Counter[str]:
    """How many rows have each value. `NA` and `None` are values here."""
    spellings, places = table.distinct(name)
    counts = Counter[str]()
    for spelling, count in zip(spellings, np.bincount(places).tolist(), strict=True):
        counts[_value(spelling)] += count
    return Counter({value: count for value, count in counts.items() if value not in _BLANK})


def _mostly_words(values: Counter[str]) -> bool:
    """In rows and in different values alike, as neither many typos nor a common placeholder make a column text."""
    signs = {value: -1 if _NUMBER_LIKE.fullmatch(value) else 1 for value in values if value not in MISSING}
    return sum(signs.values()) > 0 and sum(sign * values[value] for value, sign in signs.items()) > 0
