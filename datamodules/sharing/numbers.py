"""The two transforms of numbers: the least of R matrix products, and through a block transform."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datamodules.sharing.blocks import Blocks
from datamodules.sharing.keys import Key


@dataclass(frozen=True)
class Matrices:
    """Equation 2: column j of the result is the least of R random weighted sums of a row's `width` values.

    A sum of floats depends on its order, which differs between machines and batch sizes. So each row is
    scaled by a power of two and rounded, and the weights are small odd numbers: every partial sum is
    then a whole number that a float holds exactly.

    Attributes:
        name: Gives each group of columns its own matrices.
        log: Take the signed logarithm first, so that a few large columns do not drown the others.
    """

    key: Key
    name: str
    width: int
    count: int
    log: bool
    modulus: int | None

    @property
    def _weight_bits(self) -> int:
        return min(7, max(1, (17 - self.width.bit_length()) // 2))

    @cached_property
    def weights(self) -> np.ndarray:
        """Width x (R x width). A modulus keeps only the low digits, and so needs float64."""
        draws = np.frombuffer(self.key.stream(f"matrices/{self.name}", self.count * self.width**2), np.int8)
        odd = (draws >> (7 - self._weight_bits)) | 1
        side_by_side = odd.reshape(self.count, self.width, self.width).swapaxes(0, 1)
        return side_by_side.astype(np.float64 if self.modulus else np.float32, order="C").reshape(self.width, -1)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        sizes = np.abs(rows, dtype=np.float64)
        if self.log and rows.dtype == np.uint8:
            sizes *= math.log(2)
        elif self.log:
            np.log1p(sizes, out=sizes)
        # Half of the range is left for what rounding adds.
        room = np.finfo(self.weights.dtype).nmant - self._weight_bits
        shifts = room - np.frexp(sizes.sum(1, keepdims=True))[1]
        sizes *= np.ldexp(1.0, shifts)
        whole = np.copysign(np.rint(sizes, out=sizes).astype(self.weights.dtype), rows)
        least = (whole @ self.weights).reshape(len(rows), self.count, self.width).min(1)
        if self.modulus:
            return np.asarray(np.ldexp(least, -shifts) % self.modulus, np.float32)
        with np.errstate(over="ignore"):  # Scaled to about the size of one input. Adding 0 turns -0 into 0.
            least *= np.ldexp(1.0, -shifts - self._weight_bits - self.width.bit_length() // 2)
        return np.asarray(np.nan_to_num(least + 0, copy=False))


def through_blocks(rows: np.ndarray, blocks: Blocks, modulus: int | None) -> np.ndarray:
    """Each number as big-endian bytes, led by zeros up to whole blocks; transformed; and its last four read back.

    The paper covers whole numbers from 0. Any other number, or one from 2^32, stands for the bits of its float32.
    """
    floats = rows.astype(np.float32).ravel() + 0
    plain = (floats >= 0) & (floats < 2**32) & (floats == np.floor(floats))
    cells = np.zeros((len(floats), -(-4 // blocks.window) * blocks.window), np.uint8)
    cells[:, -4:] = (
        np.where(plain, (floats * plain).astype(np.uint32), floats.view(np.uint32))
        .astype(">u4")[:, None]
        .view(np.uint8)
    )
    ends = blocks.of_blocks(cells.reshape(-1, blocks.window)).reshape(cells.shape)[:, -4:]
    numbers = np.ascontiguousarray(ends).view(">u4").reshape(rows.shape).astype(np.int64)
    return (numbers % modulus if modulus else numbers).astype(np.float32)
