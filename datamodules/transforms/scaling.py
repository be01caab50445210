"""Feature scaling, fitted on training rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from datamodules import raw
from datamodules.errors import InputError
from datamodules.samples import row_blocks
from datamodules.stored_rows import Features

# In standard deviations. A column that is almost always zero would otherwise reach hundreds.
CLIP = 10.0


@dataclass(frozen=True)
class Scaler:
    """Signed log, then standardising, for heavy tails and negative values. 0/1 columns stay 0/1.

    Columns that are constant in training are left out: nothing can be learnt from them, and they
    would cost as much time as any other. A missing cell becomes 0: its column's mean, or an unset flag.

    Attributes:
        used: One flag per raw column.
        shift, scale, binary: One entry per used column.
    """

    used: np.ndarray
    shift: np.ndarray
    scale: np.ndarray
    binary: np.ndarray

    @classmethod
    def fit(cls, features: Features, keep_constant: bool = False) -> "Scaler":
        """Fit on rows x columns as `compact` returns them. `keep_constant` is for a model that will see more rows."""
        if features.dtype == raw.CELL:
            return cls(
                np.ones(features.shape[1], bool), np.empty(0, np.float32), np.empty(0, np.float32), np.empty(0, bool)
            )
        lowest, highest = features[:1][0].copy(), features[:1][0].copy()
        for rows in (features[block] for block in row_blocks(features)):
            np.fmin(lowest, np.fmin.reduce(rows), out=lowest)
            np.fmax(highest, np.fmax.reduce(rows), out=highest)
        if not (lowest < highest).any():
            raise InputError("All training rows have the same features, so there is nothing to learn from.")
        used = (lowest < highest) | keep_constant
        binary = np.ones(features.shape[1], bool)
        total, squares, gaps = np.zeros((3, features.shape[1]))
        origin = signed_log(np.nan_to_num(lowest.astype(np.float32)), np.float32)  # Keeps large, narrow columns exact.
        if features.dtype != np.uint8:
            for rows in (features[block] for block in row_blocks(features)):
                missing = np.isnan(rows)
                binary &= ((rows == 0) | (rows == 1) | missing).all(0)
                centred = (signed_log(rows, np.float32) - origin).astype(np.float64)
                if missing.any():
                    centred[missing] = 0
                    gaps += missing.sum(0)
                total += centred.sum(0)
                squares += np.einsum("ij,ij->j", centred, centred)
        count = np.maximum(1, len(features) - gaps)
        mean = total / count
        deviation = np.sqrt(np.maximum(squares / count - mean**2, 0))
        shift = np.where(binary, 0, origin + mean)
        scale = np.where(binary, np.log(2), np.where(deviation > 1e-30, deviation, 1))
        return cls(used, shift[used].astype(np.float32), scale[used].astype(np.float32), binary[used])

    @property
    def is_raw(self) -> bool:
        """Whether the rows are bytes or pixels, which stay as they are."""
        return not len(self.shift)

    @property
    def width(self) -> int:
        """Of the result."""
        return int(self.used.sum())

    def __call__(self, features: Features, precision: DTypeLike = np.float64) -> np.ndarray:
        """The used columns, scaled: uint8 for 0/1 data, else float32. `precision` is that of `signed_log`."""
        if self.is_raw:
            return (
                features if isinstance(features, np.ndarray) else raw.raw_matrix(raw.contents_of(features), self.width)
            )
        if features.dtype == np.uint8 and self.binary.all():
            return self._used_columns(features[:])
        scaled = np.empty((len(features), len(self.shift)), np.float32)
        for block in row_blocks(features):
            values = signed_log(self._used_columns(features[block]), precision)
            values -= self.shift
            values /= self.scale
            values[np.isnan(values)] = 0
            np.clip(values, -CLIP, CLIP, out=scaled[block])
        return scaled

    def _used_columns(self, features: np.ndarray) -> np.ndarray:
        return features if self.used.all() else features.compress(self.used, axis=1)


def signed_log(values: np.ndarray, precision: DTypeLike = np.float64) -> np.ndarray:
    """sign(x) ln(1 + |x|), as float32. Only if it is computed in float64 are its bits the same on every CPU."""
    sizes = np.abs(values, dtype=np.float32)
    return np.copysign(np.log1p(sizes, out=sizes, dtype=precision), values, out=sizes)
