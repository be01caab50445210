"""Feature rows that stay where they are stored until they are indexed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class StoredRows:
    """Chosen rows of several arrays, end to end. Indexing copies just the rows asked for.

    Attributes:
        parts: Mapped float32 files, arrays as `compact` returns them, or 0/1 rows packed into bits.
        rows: Row numbers among the joined parts.
        bits: The number of columns, if the parts come from `numpy.packbits`.
    """

    parts: Sequence[Any]
    rows: np.ndarray
    bits: int = 0

    @classmethod
    def joining(cls, parts: Sequence[Any], bits: int = 0) -> "StoredRows":
        """Every row of `parts`, which share a width."""
        return cls([part for part in parts if len(part)] or parts[:1], np.arange(sum(map(len, parts))), bits)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.bits or self.parts[0].shape[1]

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*{part.dtype for part in self.parts})

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, rows: np.ndarray | slice) -> "StoredRows":
        """These rows, still unread."""
        return replace(self, rows=self.rows[rows])

    def __getitem__(self, index: np.ndarray | slice) -> np.ndarray:
        rows, starts = self.rows[index], np.cumsum([0, *map(len, self.parts)])
        part_of = np.searchsorted(starts, rows, "right") - 1
        if len(needed := np.unique(part_of)) == 1:
            cells = np.asarray(self.parts[needed[0]][rows - starts[needed[0]]], self.dtype)
        else:
            cells = np.empty((len(rows), self.parts[0].shape[1]), self.dtype)
            for part in needed:
                cells[part_of == part] = self.parts[part][rows[part_of == part] - starts[part]]
        return np.unpackbits(cells, axis=1, count=self.bits) if self.bits else cells


Features = np.ndarray | StoredRows


def stored(*pieces: Features) -> StoredRows:
    """The pieces' rows end to end, so that selecting among them copies nothing. They share a width and a packing."""
    wrapped = [piece if isinstance(piece, StoredRows) else StoredRows.joining([piece]) for piece in pieces]
    wrapped = [piece for piece in wrapped if len(piece)] or wrapped[:1]
    starts = np.cumsum([0, *(sum(map(len, piece.parts)) for piece in wrapped)])
    rows = np.concatenate([piece.rows + start for piece, start in zip(wrapped, starts, strict=False)])
    return StoredRows([part for piece in wrapped for part in piece.parts], rows, wrapped[0].bits)
