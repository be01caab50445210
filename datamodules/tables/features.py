"""A table's feature columns as a matrix. A column of text becomes one 0/1 feature for each of its values."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import compress

import numpy as np

from datamodules.errors import InputError
from datamodules.folding import class_key
from datamodules.labels import OTHER, whole_number
from datamodules.limits import check_columns
from datamodules.samples import FeatureSpace, Samples, compact, row_blocks
from datamodules.tables.numbers import MISSING
from datamodules.tables.table import Table
from datamodules.text_columns import MOST_VALUES, flag_name

_LEAST_IDS = 20
_BLANK = ("", "?")
# Also numbers with marks or units, versions and dates: as text they would lose their order.
_NUMBER_LIKE = re.compile(r"\W{0,2}\d[\d\W]*([et][\d\W]+z?)?\s*([kmgt]?i?b|[ap]m|utc)?|0x[0-9a-f]+|true|false")
_ADVICE = (
    " If it is no feature, leave it out with 'data.drop=[NAME]', data.id=NAME or data.time=NAME."
    " If it holds categories, say so with 'data.text=[NAME]'."
    " For audit and share these are --drop, --id, --time and --text."
)


class IdColumns(InputError):
    """Columns of text in which nearly every row has a value of its own."""

    columns: Sequence[str] = ()


def learn(table: Table, names: Sequence[str], text: Collection[str] = ()) -> Samples:
    """These columns as rows that have no labels yet: numbers in the file's order, and the columns of text.

    Beside those in `text`, a column is text if words outnumber its numbers. So a typo is refused.
    """
    plain = [name for name in names if name not in text]
    table.expect(text)
    found = table.fill({name: place for place, name in enumerate(plain)}, len(plain))
    table.expect(found.words)
    values = {name: _values(table, name) for name in names if name in text or name in found.words}
    values = {name: own for name, own in values.items() if name in text or _mostly_words(own)}
    table.check_numbers(found, list(values), _ADVICE)
    if ids := [name for name, own in values.items() if name not in text and _all_differ(own)]:
        error = IdColumns(f"{table.file}: column {ids[0]!r} has another value in nearly every row, as an id.{_ADVICE}")
        error.columns = ids
        raise error
    kept = [place for place, name in enumerate(plain) if name not in values]
    columns, matrix = [plain[place] for place in kept], found.matrix
    check_columns(table.file, len(columns) + sum(min(len(own), MOST_VALUES) for own in values.values()))
    matrix = compact(matrix if len(kept) == len(plain) else matrix.take(kept, 1), str(table.file), columns, gaps=True)
    rows, texts = np.arange(len(matrix)), {name: sorted(own) for name, own in values.items()}
    codes = np.stack([_codes(table, name, own) for name, own in texts.items()], 1) if texts else None
    space = FeatureSpace("table", columns, gaps=True)
    return Samples(space, matrix, rows, rows, text_values=texts or None, text_codes=codes)


def matched(table: Table, space: FeatureSpace, keyed: Callable[[str], str] | None = None) -> np.ndarray:
    """The features of `space`, found by name. `keyed` made its names, if any did."""
    assert space.columns is not None
    own = _own_names(table, space, keyed)
    table.expect(own[name] for name in space.texts or ())
    places = {own[name]: place for place, name in enumerate(space.columns) if name in own}
    if len(places) + len(space.texts or ()) < len(own):
        raise InputError(f"{table.file} has one column for several features whose names differ only in letter case.")
    found = table.fill(places, len(space.columns))
    table.check_numbers(found)
    _set_flags(table, found.matrix, space, own, keyed)
    return compact(found.matrix, str(table.file), [own.get(name, name) for name in space.columns], space.gaps)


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
        raise InputError(f"{table.file} lacks {missing} of the {len(wanted)} columns that are needed.")
    return {name: by_key[name] if keyed else table.column(name) for name in wanted}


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
