"""Excel workbooks, read by calamine. No formula or macro is run: a cell has the value that was saved with it."""

import logging
import re
import zipfile
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from datamodules.errors import InputError
from datamodules.io.limits import MOST_SHEET_CELLS, check_unpacked
from datamodules.labels.normalising import normalised
from datamodules.tables.cells import EMPTY, TOP_ROWS, Cells, find_header

log = logging.getLogger(__name__)

_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]+)(\d+)["'][^>]*(?<!/)>""")  # Of a cell that is not empty.


def read(file: Path, content: BytesIO, chosen: str | None, has_header: bool | None) -> Cells:
    """The `chosen` sheet, or the visible one with the most cells. Every cell is text, as it would be in a CSV."""
    if zipfile.is_zipfile(content):
        _check_size(file, content)
    content.seek(0)
    with CalamineWorkbook.from_filelike(content) as book:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        titles = [about.name for about in book.sheets_metadata if (about.typ, about.visible) == shown]
        if chosen is not None:
            titles = [title for title in book.sheet_names if normalised(title) == normalised(chosen)][:1]
            if not titles:
                listing = ", ".join(map(repr, book.sheet_names))
                raise InputError(f"{file} has no sheet {chosen!r}. Its sheets are: {listing}.")
        sheets = (book.get_sheet_by_name(title, load_merged_cells=False) for title in titles)
        if (sheet := max(sheets, key=lambda each: each.height * each.width, default=None)) is None or not sheet.height:
            return EMPTY
    if len(titles) > 1:
        message = "%s has the sheets %s. Only %r is read. Choose another with data.sheet or --sheet."
        log.warning(message, file, ", ".join(map(repr, titles)), sheet.name)
    rows = filter(lambda row: any(map(str.strip, row)), (list(map(_text, row)) for row in sheet.iter_rows()))
    if not (top := list(islice(rows, TOP_ROWS))):
        return EMPTY
    header, names, has_header = find_header(file, top, len(top[0]), has_header)
    rows_below, columns, parts = chain(top[header + has_header :], rows), list(names.values()), []
    while part := list(islice(rows_below, 1 + 2**20 // len(top[0]))):
        parts.append(pa.table([[row[place] for row in part] for place in names], names=columns))

    def tiles(wanted: Sequence[str]) -> Iterator[tuple[int, pa.Table]]:
        yield 0, pa.concat_tables(parts).select(wanted)

    return Cells(columns, sum(map(len, parts)), tiles, has_header=has_header)


def _text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _check_size(file: Path, content: BytesIO) -> None:
    """calamine takes memory for the whole rectangle around a sheet's cells, and ends the process if there is none."""
    with zipfile.ZipFile(content) as archive:
        check_unpacked(file, sum(member.file_size for member in archive.infolist()))
        if not any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
            raise InputError(f"{file} is no Excel workbook. Save it as .xlsx or as CSV.")
        for name in archive.namelist():
            width = height = 0
            with archive.open(name) as stream:
                tail = b""
                while piece := stream.read(2**20):
                    addresses, tail = _ADDRESS.findall(tail + piece), piece[-256:]
                    width = max([width, *map(_column_number, {letters for letters, _ in addresses})])
                    height = max([height, *map(int, {number for _, number in addresses})])
                    if width * height > MOST_SHEET_CELLS:
                        raise InputError(
                            f"{file} has a sheet of over {MOST_SHEET_CELLS:,} cells, which is the limit. "
                            "Delete stray cells far from the table, or save it as CSV."
                        )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()[:8])))
