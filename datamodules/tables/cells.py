"""What the reader of each format gives, and the rule by which they find a header."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

log = logging.getLogger(__name__)

TOP_ROWS = 40


@dataclass(frozen=True)
class Cells:
    """A table that is read piece by piece, as often as is needed.

    Attributes:
        most_rows: No fewer than it has, and 0 if it has none.
        tiles: Given names, the number of a first row and some of those columns from there on, until all are given.
    """

    columns: list[str]
    most_rows: int
    tiles: Callable[[Sequence[str]], Iterator[tuple[int, pa.Table]]]


EMPTY = Cells([], 0, lambda _: iter(()))


def find_header(file: Path, top: Sequence[Sequence[str]], width: int) -> tuple[int, dict[int, str]]:
    """Among a file's first rows, the header's number; and by their places the names of the columns in use.

    A title has fewer cells than the usual `width`, or fills no more than half of them.
    """
    filled = [sum(bool(cell.strip()) for cell in row) * (len(row) >= width - (width > 3)) for row in top]
    header = next((number for number, count in enumerate(filled) if 2 * count > max(filled)), 0)
    if header:
        log.info("%s: the %d rows above the header are taken for a title.", file, header)
    used = {place for row in top[header:] for place, cell in enumerate(row) if cell.strip()}
    names = dict(enumerate(top[header]))
    return header, {place: names.get(place, "").strip() for place in sorted(used)}
