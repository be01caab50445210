"""What the reader of each format gives, and the rule by which they find a header."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

log = logging.getLogger(__name__)

TOP_ROWS = 40
UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_0__")  # What pandas and R call a row index or a column with no name.
_NUMBER_OR_HASH = re.compile(r"-?\d[\d.,]*|[0-9a-fA-F]{32,}")


@dataclass(frozen=True)
class Cells:
    """A table that is read piece by piece, as often as is needed.

    Attributes:
        most_rows: No fewer than it has, and 0 if it has none.
        tiles: Given names, the number of a first row and some of those columns from there on, until all are given.
        doubtful_points: Whether it is saved as where a point marks thousands.
    """

    columns: list[str]
    most_rows: int
    tiles: Callable[[Sequence[str]], Iterator[tuple[int, pa.Table]]]
    doubtful_points: bool = False


EMPTY = Cells([], 0, lambda _: iter(()))


def find_header(file: Path, top: Sequence[Sequence[str]], width: int) -> tuple[int, dict[int, str]]:
    """Among a file's first rows, the header's number; and by their places the names of the columns in use.

    A title has fewer cells than the usual `width`, or fills no more than half of them. But such a row is the header
    if it stands over data, with notes in columns that it does not name.
    """
    filled = [sum(bool(cell.strip()) for cell in row) * (len(row) >= width - (width > 3)) for row in top]
    header = next((number for number, count in enumerate(filled) if 2 * count > max(filled)), 0)
    header = next((n for n in reversed(range(header)) if filled[n] > 1 and _heads(top[n], top[header:])), header)
    if header:
        log.info("%s: the %d rows above the header are taken for a title.", file, header)
    used = {place for row in top[header:] for place, cell in enumerate(row) if cell.strip()}
    names = {place: cell.strip() for place, cell in enumerate(top[header])}
    return header, {place: names.get(place) or (f"Unnamed: {place}" if place else "") for place in sorted(used)}


def _heads(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether its cells look like names, and some of those under them in the first row `below` like data."""
    named = [place for place, cell in enumerate(row) if cell.strip()]

    def has_data(cells: Sequence[str]) -> bool:
        own = [(place, cells[place]) for place in named if place < len(cells) and cells[place].strip()]
        recurs = (other[place : place + 1] == [cell] for place, cell in own for other in below if other is not cells)
        return any(_NUMBER_OR_HASH.fullmatch(cell.strip()) for _, cell in own) or any(recurs)

    is_numbered = ",0,1,2," in ",".join(["", *below[0], ""])  # As pandas names columns.
    return has_data(below[0]) and not has_data(row) and not is_numbered
