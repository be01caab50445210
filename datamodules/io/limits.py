"""How large an input may be. Each limit is far above real use, and is tested before the work that it bounds."""

from pathlib import Path

from datamodules.errors import InputError

MOST_CLASSES = 10_000
MOST_COLUMNS = 200_000
MOST_LINE = 2**24
MOST_RECORD = 2**28
MOST_NAME = 4096
MOST_SHEET_CELLS = 50_000_000
ANY_UNPACKED = 2**30
# Beyond ANY_UNPACKED, how many times its own size a file may unpack to. Sparse arrays pack better than text.
TEXT_RATIO, ARRAY_RATIO = 250, 1000


def check_columns(file: Path, count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"{file} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Are its rows its columns?")


def check_unpacked(file: Path, size: int, ratio: int = TEXT_RATIO) -> None:
    """`size` is the bytes that the file declares, or has given so far."""
    if size > ANY_UNPACKED and size > ratio * file.stat().st_size:
        raise InputError(
            f"{file} unpacks to over {ANY_UNPACKED // 2**20:,} MB and over {ratio} times its size, which is the limit. "
            "If it is real data, save it without compression."
        )
