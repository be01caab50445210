"""The two transforms of numbers: the least of R matrix products, and through a block transform."""

import math
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from datamodules.transforms.sharing.blocks import Blocks
from datamodules.transforms.sharing.keys import Key

_LN2, _SQRT_HALF = 0.6931471805599453, 0x3FE6A09E667F3BCD  # The second as the bits of a float64.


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
        # Half of the range is left for what rounding adds.
        whole, room = np.empty(rows.shape, self.weights.dtype), np.finfo(self.weights.dtype).nmant - self._weight_bits
        shifts = _round_rows(np.ascontiguousarray(rows, np.float32), self.log, room, whole)
        if self.modulus:
            return np.asarray(_least(whole @ self.weights, self.width, -shifts) % self.modulus, np.float32)
        # Scaled to about the size of one input.
        return _least(whole @ self.weights, self.width, -shifts - self._weight_bits - self.width.bit_length() // 2)


@numba.njit(inline="always", error_model="numpy")
def _log1p(x: float) -> float:
    """ln(1 + x) to nine digits, from operations that every machine rounds alike, which a library's is not."""
    bits = np.float64(1 + x).view(np.int64)
    power = (bits - _SQRT_HALF) >> 52
    rest = np.int64(bits - (power << 52)).view(np.float64) - 1 if power else x
    s = rest / (2 + rest)
    t = s * s
    return float(np.int32(power) * _LN2 + 2 * s * (1 + t * (1 / 3 + t * (1 / 5 + t * (1 / 7 + t * (1 / 9))))))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _round_rows(rows: np.ndarray, log: bool, room: int, whole: np.ndarray) -> np.ndarray:
    """Fill `whole` with each row times the power of two that keeps its absolute sum under 2^room. Returns those."""
    shifts, sizes = np.empty(len(rows), np.int64), np.empty(rows.shape[1])
    for i in range(len(rows)):
        row, out = rows[i], whole[i]
        for j in range(len(row)):
            sizes[j] = _log1p(np.float64(abs(row[j]))) if log else abs(row[j])
        shifts[i] = room - math.frexp(sizes.sum())[1]
        scale = math.ldexp(1.0, shifts[i])
        for j in range(len(row)):
            out[j] = np.copysign(np.rint(sizes[j] * scale), np.float64(row[j]))
    return shifts


@numba.njit(cache=True, nogil=True)
def _least(products: np.ndarray, width: int, powers: np.ndarray) -> np.ndarray:
    """The least of each row's R parts, times 2^power. Adding 0 turns -0 into 0."""
    least, largest = np.empty((len(products), width), products.dtype), np.finfo(products.dtype).max
    for i in range(len(products)):
        out, scale = least[i], math.ldexp(1.0, powers[i])
        for j in range(width):
            out[j] = products[i, j]
        for start in range(width, products.shape[1], width):
            part = products[i, start : start + width]
            for j in range(width):
                out[j] = part[j] if part[j] < out[j] else out[j]
        for j in range(width):
            out[j] = min(max(out[j] * scale + 0.0, -largest), largest)
    return least


def through_blocks(rows: np.ndarray, blocks: Blocks, modulus: int | None) -> np.ndarray:
    """Each number as big-endian bytes, led by zeros up to whole blocks; transformed; and its last four read back.

    The paper covers whole numbers from 0. Any other number, or one from 2^32, stands for the bits of its float32.
    """
    floats = rows.astype(np.float32).ravel() + 0
    plain = (floats >= 0) & (floats < 2**32) & (floats == np.floor(floats))
    cells = np.zeros((len(floats), -(-4 // blocks.window) * blocks.window), np.uint8)
    words = np.where(plain, (floats * plain).astype(np.uint32), floats.view(np.uint32))
    cells[:, -4:] = words.astype(">u4")[:, None].view(np.uint8)
    ends = blocks.of_blocks(cells.reshape(-1, blocks.window)).reshape(cells.shape)[:, -4:]
    numbers = np.ascontiguousarray(ends).view(">u4").reshape(rows.shape).astype(np.int64)
    return (numbers % modulus if modulus else numbers).astype(np.float32)
