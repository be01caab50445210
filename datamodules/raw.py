"""Rows of raw input: a file's bytes, or an image's pixels. A cell is its byte plus 1, and 0 pads a short row."""

from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile

import numpy as np

from datamodules.stored_rows import Features

BYTES, GREY, RGB = RAW = "bytes", "grey", "rgb"
CELL = np.dtype(np.int16)


def raw_matrix(contents: Iterable[bytes], width: int) -> np.ndarray:
    """A row for each, cut at `width`, in a nameless mapped file in which padding takes no space."""
    with TemporaryFile() as file:
        count = 0
        for count, content in enumerate(contents, 1):
            file.seek((count - 1) * width * CELL.itemsize)
            file.write((np.frombuffer(content, np.uint8)[:width] + CELL.type(1)).data)
        file.truncate(count * width * CELL.itemsize)
        return np.asarray(np.memmap(file, CELL, "r+", shape=(count, width))) if count else np.empty((0, width), CELL)


def contents_of(rows: Features) -> Iterator[bytes]:
    """The reverse of `raw_matrix`."""
    for number in range(len(rows)):
        (row,) = rows[number : number + 1]
        yield (row[: np.count_nonzero(row)] - 1).astype(np.uint8).tobytes()
