"""A table's feature columns as a matrix. A column of text becomes one 0/1 feature for each of its values."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from datamodules.errors import InputError
from datamodules.io.limits import check_columns
from datamodules.labels.classes import MISSING, OTHER, whole_number
from datamodules.labels.normalising import class_key
from datamodules.samples import FeatureSpace, Samples, compact, row_blocks
from datamodules.tables import faults
from datamodules.tables.numbers import CellError, Numbers
from datamodules.tables.table import Table
from datamodules.tables.totals import total_cells, total_rows
from datamodules.transforms.text_columns import MOST_VALUES, flag_name

_LEAST_IDS = 20
_BLANK = ("", "?")
# Also numbers with marks or units, versions and dates: as text they would lose their order.
_NUMBER_LIKE = re.compile(r"\W{0,2}\d[\d\W]*([et][\d\W]+z?)?\s*([kmgt]?i?b|[ap]m|utc)?|0x[0-9a-f]+|true|false")


class IdColumns(InputError):
    """All that is wrong are `columns` of text in which nearly every row has a value of its own."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = columns


def totals_error(table: Table, row: int, column: str) -> InputError:
    return InputError(
        f"Row {row} of {table.file} (counted from 0), {table.cells(column)[row].as_py()!r}, looks like totals. "
        "Delete it, or if it is a sample, move it."
    )


def learn(table: Table, names: Sequence[str], text: Collection[str], strays: bool, advice: faults.Advice) -> Samples:
    """These columns as rows that have no labels yet: numbers in the file's order, and the columns of text.

    Beside those in `text`, a column is text if words outnumber its numbers. So a typo is refused, or with `strays`
    read as missing.
    """
    plain = [name for name in names if name not in text]
    table.expect(text)
    found = table.fill({name: place for place, name in enumerate(plain)}, len(plain), strays)
    table.expect(found.words)
    values, drop, ids = {}, {}, []
    for name in (name for name in names if name in text or name in found.words):
        try:
            own = _values(table, name)
        except CellError as error:
            drop[name] = str(error).removeprefix(f"{table.file}: ")
            continue
        if name not in text and not _mostly_words(own):
            if cause := faults.unusable(name, own, found, advice):
                drop[name] = cause
            elif len(totals := total_cells(pa.chunked_array([table.cells(name)]))):
                raise totals_error(table, int(totals[-1]), name)
        elif name not in text and _all_differ(own):
            drop[name] = faults.id_fault(name, advice)
            ids.append(name)
        else:
            values[name] = own
    causes, counts = found.stray_cells({*values, *drop})
    refused, marks = [] if strays else list(causes.values()), list(found.doubtful_marks({*values, *drop}))
    if drop or refused or marks:
        message = faults.refusal(table.file, drop, refused, marks, advice)
        raise InputError(message) if refused or marks or len(drop) > len(ids) else IdColumns(message, ids)
    faults.report_strays(table.file, counts)
    kept = [place for place, name in enumerate(plain) if name not in values]
    columns, matrix = [plain[place] for place in kept], found.matrix
    check_columns(table.file, len(columns) + sum(min(len(own), MOST_VALUES) for own in values.values()))
    matrix = compact(matrix if len(kept) == len(plain) else matrix.take(kept, 1), str(table.file), columns, gaps=True)
    rows, texts = np.arange(len(matrix)), {name: sorted(own) for name, own in values.items()}
    codes = np.stack([_codes(table, name, own) for name, own in texts.items()], 1) if texts else None
    space = FeatureSpace("table", columns, gaps=True, strays=strays)
    return Samples(space, matrix, rows, rows, text_values=texts or None, text_codes=codes)


def matched(table: Table, space: FeatureSpace, keyed: Callable[[str], str] | None = None) -> np.ndarray:
    """The features of `space`, found by name. `keyed` made its names, if any did."""
    own = _own_names(table, space, keyed)
    return _checked(table, space, _filled(table, space, own), own, keyed)


def matched_with_totals(
    table: Table, space: FeatureSpace, keyed: Callable[[str], str] | None
) -> tuple[np.ndarray, list[int]]:
    """As `matched`, and the rows of totals, whose features mean nothing."""
    own = _own_names(table, space, keyed)
    numeric = {own[name] for name in space.columns or () if name in own}
    table.watch(beside=numeric)
    found = _filled(table, space, own)
    if found.words:
        table.watch(found.words)
        table.fill({}, 0)
    if totals := total_rows(table.total_words, numeric, found.matrix):
        found = _filled(table, space, own, totals)
    return _checked(table, space, found, own, keyed), totals


def _filled(table: Table, space: FeatureSpace, own: dict[str, str], skip: Sequence[int] = ()) -> Numbers:
    assert space.columns is not None
    table.expect(own[name] for name in space.texts or ())
    places = {own[name]: place for place, name in enumerate(space.columns) if name in own}
    if len(places) + len(space.texts or ()) < len(own):
        raise InputError(f"{table.file} has one column for several features whose names differ only in letter case.")
    return table.fill(places, len(space.columns), space.strays, skip)


def _checked(
    table: Table, space: FeatureSpace, found: Numbers, own: dict[str, str], keyed: Callable[[str], str] | None
) -> np.ndarray:
    causes, counts = found.stray_cells()
    if refused := [*(() if space.strays else causes.values()), *found.doubtful_marks()]:
        advice = (
            " Write numbers as 1234.5, or clear the cells. A model trained with data.stray_cells=missing takes them."
        )
        raise InputError(faults.listed(table.file, refused) + advice * bool(causes and not space.strays))
    faults.report_strays(table.file, counts)
    _set_flags(table, found.matrix, space, own, keyed)
    return compact(found.matrix, str(table.file), [own.get(name, name) for name in space.columns or ()], space.gaps)


def blanks(
    table: Table, space: FeatureSpace, matrix: np.ndarray, keyed: Callable[[str], str] | None = None
) -> tuple[np.ndarray, list[str]]:
    """Given what `matched` returned: a flag for each row with no value at all, and the columns with none."""
    own = _own_names(table, space, keyed)
    numeric = {place: own[name] for place, name in enumerate(space.columns or ()) if name in own}
    rows, places = np.full(len(matrix), matrix.dtype != np.uint8 or not numeric), list(numeric)
    unused = np.full(len(places), matrix.dtype != np.uint8)
    for block in row_blocks(matrix) if unused.any() else ():
        gaps = np.isnan(matrix[block])[:, places]
        rows[block], unused = gaps.all(1), unused & gaps.all(0)
    columns = list(compress(numeric.values(), unused))
    for name in space.texts or ():
        spellings, numbers = table.distinct(own[name])
        blank = np.array([text in _BLANK for text in spellings])
        rows &= blank[numbers]
        columns += [own[name]] * bool(blank.all())
    return rows, columns


def source_columns(space: FeatureSpace) -> list[str]:
    """The table's columns that the features are made from."""
    flags = {flag for own in (space.texts or {}).values() for flag in own}
    return [*(name for name in space.columns or () if name not in flags), *(space.texts or ())]


def _own_names(table: Table, space: FeatureSpace, keyed: Callable[[str], str] | None) -> dict[str, str]:
    """The table's name for each of the `source_columns`."""
    wanted = source_columns(space)
    by_key = {keyed(name): name for name in table.columns} if keyed else {}
    if keyed and (missing := len(set(wanted) - by_key.keys())):
        raise InputError(
            f"{table.file} lacks {missing} of the {len(wanted)} columns that are needed. "
            "The model knows their names only as keyed hashes, so compare it with the table that was trained on."
        )
    return dict(zip(wanted, map(by_key.__getitem__, wanted) if keyed else table.find(wanted), strict=True))


def _set_flags(
    table: Table, matrix: np.ndarray, space: FeatureSpace, own: dict[str, str], keyed: Callable[[str], str] | None
) -> None:
    place_of = {name: place for place, name in enumerate(space.columns or ())}
    for name, flags in (space.texts or {}).items():
        spellings, numbers = table.distinct(own[name])
        spelled, known = own[name] if keyed else name, {flag: place_of[flag] for flag in flags}
        # A stored model may have a flag for the spelling 1.0, so the text as written comes first.
        choices = ([] if text in _BLANK else [class_key(text), _value(text), OTHER] for text in spellings)
        named = (((keyed or str)(flag_name(spelled, value)) for value in values) for values in choices)
        places = np.array([next((known[flag] for flag in row if flag in known), -1) for row in named])[numbers]
        matrix[places >= 0, places[places >= 0]] = 1


def _codes(table: Table, name: str, values: Sequence[str]) -> np.ndarray:
    spellings, numbers = table.distinct(name)
    code_of = {value: code for code, value in enumerate(values)}
    return np.array([code_of.get(_value(text), -1) for text in spellings], np.int32)[numbers]


def _value(text: str) -> str:
    return whole_number(text) or class_key(text)


def _values(table: Table, name: str) -> Counter[str]:
    """How many rows have each value. `NA` and `None` are values here."""
    spellings, numbers = table.distinct(name)
    counts = Counter[str]()
    for spelling, count in zip(spellings, np.bincount(numbers).tolist(), strict=True):
        counts[_value(spelling)] += count
    return Counter({value: count for value, count in counts.items() if value not in _BLANK})


def _mostly_words(values: Counter[str]) -> bool:
    """In rows and in different values alike, as neither many typos nor a common placeholder make a column text."""
    signs = {value: -1 if _NUMBER_LIKE.fullmatch(value) else 1 for value in values if value not in MISSING}
    return sum(signs.values()) > 0 and sum(sign * values[value] for value, sign in signs.items()) > 0


def _all_differ(values: Counter[str]) -> bool:
    return len(values) >= max(_LEAST_IDS, 0.9 * values.total())
