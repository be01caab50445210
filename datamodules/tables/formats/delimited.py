"""CSV, TSV and text with spaces between the cells. Arrow parses a block of lines at a time, never the whole."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from datamodules.errors import InputError
from datamodules.io.limits import MOST_LINE, check_columns
from datamodules.runtime.threads import in_threads
from datamodules.tables.cells import EMPTY, TOP_ROWS, Cells, find_header
from datamodules.tables.formats.unpacking import pieces, unpacked

_SEPARATORS = ",;\t|"
_TOP_LINES = 100_000
_BLOCK, _BLOCK_PER_COLUMN = 2**21, 500


def read(file: Path, has_header: bool | None) -> Cells:
    """Every cell is text. The separator is the one that gives most of the first lines the same number of cells."""
    lines = _count_lines(file)
    with _text(file) as stream:
        filled = (line for line in islice(stream, _TOP_LINES) if line.strip(f'{_SEPARATORS}" \n\xa0'))
        top = list(islice(filled, TOP_ROWS))
    if not top:
        return EMPTY
    check_columns(file, 1 + max(min(line.count(mark) for line in top[-2:]) for mark in _SEPARATORS))
    csv.field_size_limit(max(csv.field_size_limit(), TOP_ROWS * MOST_LINE))
    (count, width), separator = max(((_agreement(top, mark), mark) for mark in _SEPARATORS), key=itemgetter(0))
    if 2 * count < len(top) and (spaced := _agreement(top, " "))[0] > 2 * count:
        width, separator = spaced[1], " "
    reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    if has_header is not False and _has_row_names(top, rows):
        rows, width = (["", *rows[0]], *rows[1:]), len(rows[1])
    header, names, has_header = find_header(file, rows, width, has_header)
    if any(rows[header][width:]) or any(any(row[len(rows[header]) :]) for row in rows[header:] if len(row) == width):
        width = len(rows[header])  # The rows that differ are refused.
    check_columns(file, width)
    places = {name: str(place) for place, name in names.items() if place < width}
    tiles = partial(_tiles, file, top[: (0, *ends)[header + has_header]], separator, width, places)
    columns = [name for place, name in names.items() if place < width]
    return Cells(columns, lines * (header + has_header < len(rows)), tiles, separator == ";", has_header)


def _has_row_names(lines: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """R's `write.table` begins each row with its number or its quoted name, and gives that column no heading."""
    if {len(row) for row in rows[1:]} != {len(rows[0]) + 1} or not any(row[-1].strip() for row in rows[1:]):
        return False
    names = [row[0] for row in rows[1:]]
    is_quoted = all(line.startswith('"') for line in lines) and lines[1].count('"') < 2 * len(rows[1])
    return len(set(names)) == len(names) and (is_quoted or names == [str(n + 1) for n in range(len(names))])


def _count_lines(file: Path) -> int:
    """At least those that are not empty. This quick pass also tests the limits, before anything is parsed."""
    count, length = 1, 0
    for piece in pieces(file):
        cells = np.frombuffer(piece, np.uint8)
        ends = (cells == 10) | (cells == 13)
        count += 1 + int(np.count_nonzero(ends[1:] > ends[:-1]))
        if (length := length + (int(ends.argmax()) if ends.any() else len(piece))) > MOST_LINE:
            raise InputError(f"{file} has a line of more than {MOST_LINE // 2**20} MB, which is the limit.")
        if (last := max(piece.rfind(b"\n"), piece.rfind(b"\r"))) >= 0:
            length = len(piece) - last - 1
    return count


@contextmanager
def _text(file: Path) -> Iterator[IO[str]]:
    with unpacked(file) as stream, io.TextIOWrapper(stream, "utf-8-sig") as text:
        yield text


def _agreement(lines: Sequence[str], separator: str) -> tuple[int, int]:
    """How many rows have the commonest number of cells above one, and that number."""
    widths = Counter(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    several = [(count, width) for width, count in widths.items() if width > 1]
    return max(several) if 2 * widths[1] <= widths.total() or max(several, default=[0])[0] > 1 else (0, 1)


def _tiles(
    file: Path, above: list[str], separator: str, width: int, places: dict[str, str], names: Sequence[str]
) -> Iterator[tuple[int, pa.Table]]:
    """`above` is the lines down to the header's last, without the empty ones."""
    every, first = list(map(str, range(width))), 0
    parsing = arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True)
    types, wanted = dict.fromkeys(every, pa.string()), [places[name] for name in names]
    blanks = rf"[ \t\xa0\n{separator}]*"
    empty = re.compile(rf'\n{blanks}(?:""{blanks})*(?=\n)')

    def read_columns(content: bytes, columns: list[str]) -> pa.Table:
        reading = arrow_csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=every)
        converting = arrow_csv.ConvertOptions(column_types=types, include_columns=columns, check_utf8=False)
        try:
            return arrow_csv.read_csv(pa.BufferReader(content), reading, parsing, converting)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{file} has rows with different numbers of cells: {str(error).split(': ', 2)[-1]!r}. "
                "Is it cut short, a quote missing, or that line no data?"
            ) from error

    def parsed(block: tuple[str, int]) -> pa.Table | None:
        text, quotes = block
        if (content := empty.sub("", f"\n{_unspaced(text, separator)}\n").encode()) == b"\n":
            return None
        tile = read_columns(content, wanted)
        # A quote that opens a row's last cell and is never closed would swallow the rows below it.
        if quotes % 2 and tile.num_rows != content.count(b"\n") - 1:
            last = read_columns(content, every[-1:])[0]
            if len(broken := last.filter(pc.match_substring(last, "\n"))):
                raise InputError(f"{file} has a quote that is never closed, before {broken[-1].as_py()[:60]!r}.")
        return tile.rename_columns(names)

    with _text(file) as stream:
        for line in above:
            next(skipped for skipped in stream if skipped == line)
        for tile in filter(None, in_threads(parsed, _blocks(stream, max(_BLOCK, _BLOCK_PER_COLUMN * width)))):
            yield first, tile
            first += tile.num_rows


def _blocks(stream: IO[str], size: int) -> Iterator[tuple[str, int]]:
    """Whole lines, and their count of quotes. A block goes on until those are closed: a cell may hold line breaks."""
    while block := stream.read(size):
        lines, extra = [block + stream.readline()], 0
        # Several times as fast as `str.count`.
        quotes = int(np.count_nonzero(np.frombuffer(lines[0].encode(), np.uint8) == ord('"')))
        while quotes % 2 and extra < _BLOCK and (line := stream.readline()):
            lines.append(line)
            quotes, extra = quotes + line.count('"'), extra + len(line)
        yield "".join(lines), quotes


def _unspaced(block: str, separator: str) -> str:
    """Arrow takes a quote after a space for text, and two spaces for two separators. Such a block is written anew."""
    if separator == " ":
        if "  " not in block and "\n " not in f"\n{block}":
            return block
    elif " " not in block or ' "' not in block or not re.search(rf'[\n{separator}] +"', f"\n{block}"):
        return block
    rows = csv.reader(io.StringIO(block), delimiter=separator, skipinitialspace=True)
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()
