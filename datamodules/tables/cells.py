"""What the reader of each format gives, and the rule by which they find a header."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from datamodules.labels.classes import MISSING

log = logging.getLogger(__name__)

TOP_ROWS = 40
UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_0__")  # What pandas and R call a row index or a column with no name.
_NUMBER_OR_HASH = re.compile(r"-?\d[\d.,]*|[0-9a-fA-F]{32,}")
_DATUM = re.compile(r"(?i)[-+]?\.?\d[\d.,]*(e[-+]?\d+)?|0x[0-9a-f]+|[0-9a-f]{32,}|true|false")


@dataclass(frozen=True)
class Cells:
    """A table that is read piece by piece, as often as is needed.

    Attributes:
        most_rows: No fewer than it has, and 0 if it has none.
        tiles: Given names, the number of a first row and some of those columns from there on, until all are given.
        doubtful_points: Whether it is saved as where a point marks thousands.
        has_header: If not, the columns are named by their numbers, from 0.
    """

    columns: list[str]
    most_rows: int
    tiles: Callable[[Sequence[str]], Iterator[tuple[int, pa.Table]]]
    doubtful_points: bool = False
    has_header: bool = True


EMPTY = Cells([], 0, lambda _: iter(()))


def find_header(
    file: Path, top: Sequence[Sequence[str]], width: int, has_header: bool | None
) -> tuple[int, dict[int, str], bool]:
    """Among a file's first rows, the header's number; by place the names of the columns in use; and `has_header`.

    If that row is data, the names are numbers. Unless `has_header` is given, the cells tell.

    A title has fewer cells than the usual `width`, or fills no more than half of them. But such a row is the header
    if it stands over data, with notes in columns that it does not name.
    """
    filled = [sum(bool(cell.strip()) for cell in row) * (len(row) >= width - (width > 3)) for row in top]
    header = next((number for number, count in enumerate(filled) if 2 * count > max(filled)), 0)
    header = next((n for n in reversed(range(header)) if filled[n] > 1 and _heads(top[n], top[header:])), header)
    if header:
        log.info("%s: the %d rows above the header are taken for a title.", file, header)
    used = {place for row in top[header:] for place, cell in enumerate(row) if cell.strip()}
    if has_header is False or (has_header is None and _is_data(top[header], top[header + 1 :])):
        return header, {place: str(place) for place in range(max(used, default=0) + 1)}, False
    names = {place: cell.strip() for place, cell in enumerate(top[header])}
    return header, {place: names.get(place) or (f"Unnamed: {place}" if place else "") for place in sorted(used)}, True


def _is_data(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether no word stands over a column of numbers, and the row's numbers are unlike those that name columns."""
    numbers, words, recurs = [], 0, False
    for place, cell in enumerate(map(str.strip, row)):
        if _DATUM.fullmatch(cell):
            numbers.append(cell)
        elif cell.lower() not in MISSING:
            under = [other[place].strip() for other in below if place < len(other) and other != row]
            under = [text for text in under if text.lower() not in MISSING]
            if 2 * sum(map(bool, map(_DATUM.fullmatch, under))) > len(under):
                return False
            words, recurs = words + 1, recurs or cell in under
    if not numbers or numbers[:4] in (list("0123"), list("1234")):
        return False
    if len(set(numbers)) < len(numbers) or not all(number.isdecimal() and len(number) < 10 for number in numbers):
        return True
    return recurs or (not words and numbers != sorted(numbers, key=int))


def _heads(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether its cells look like names, and some of those under them in the first row `below` like data."""
    named = [place for place, cell in enumerate(row) if cell.strip()]

    def has_data(cells: Sequence[str]) -> bool:
        filled = [(place, cells[place]) for place in named if place < len(cells) and cells[place].strip()]
        recurs = (other[place : place + 1] == [cell] for place, cell in filled for other in below if other is not cells)
        return any(_NUMBER_OR_HASH.fullmatch(cell.strip()) for _, cell in filled) or any(recurs)

    is_numbered = ",0,1,2," in ",".join(["", *below[0], ""])  # As pandas names columns.
    return has_data(below[0]) and not has_data(row) and not is_numbered
