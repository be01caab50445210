"""Matrix products in 16-bit integers, which AVX2 multiplies at twice the rate of float32.

Each row of the left matrix and each column of the right one is scaled to length `_LENGTH` and
rounded. By Cauchy-Schwarz no sum then overflows 32 bits, whatever the depth or the outliers, and the
rounding error is below bfloat16's up to a depth of about 30,000. Neither torch nor its BLAS has this product.
"""

from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import prange
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from lightning_modules.kernels.kernels import cells, parallel, serial, share_threads

_LENGTH = 32_000
_LANES = 8  # 32-bit sums in a register.
_TILE_ROWS, _TILE_COLUMNS = 6, 2 * _LANES  # Twelve registers of sums, which leaves four for operands.
_BLOCK_BYTES = 2**17  # Of the left matrix, held in the L2 cache while the right one streams past.
_STRIP = 96  # Lines packed by a thread at a time: a multiple of both sides of a tile.


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` for float32 matrices, either of which may be a transposed view."""
    threads = share_threads()
    out = torch.empty(len(left), right.shape[1])
    rows, columns = _pack(left, _TILE_ROWS), _pack(right.T, _TILE_COLUMNS)
    blocks = threads * -(-rows[0].nbytes // (_BLOCK_BYTES * threads))
    _multiply(*rows, *columns, blocks, cells(out))
    return out


def _pack(lines: Tensor, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Panels x depth/2 x side pairs of int16, in the order that a tile reads them; and each line's unit."""
    count, depth = -(-len(lines) // side), (lines.shape[1] + 1) // 2
    panels = torch.empty(count, depth, side, dtype=torch.int32).numpy()  # torch aligns to cache lines.
    units = np.empty(len(lines), np.float32)
    if lines.T.is_contiguous():
        _pack_columns(cells(lines.T), panels, units)
    else:
        _pack_rows(cells(lines.contiguous()), panels, units)
    return panels, units


@serial
def _unit(squares: float) -> np.float32:
    return np.float32(np.sqrt(squares + 1e-30) / _LENGTH)


@numba.njit(cache=True, fastmath={"reassoc", "contract"})
def _squares(line: np.ndarray) -> np.float32:
    total = np.float32(0)
    for k in range(len(line)):
        total += line[k] * line[k]
    return total


@serial
def _pack_row_panel(rows: np.ndarray, panel: np.ndarray, units: np.ndarray) -> None:
    pairs = np.zeros(len(panel), np.int32)
    halves = pairs.view(np.int16)
    for lane in range(len(rows)):
        row = rows[lane]
        units[lane] = _unit(_squares(row))
        scale = np.float32(1) / units[lane]
        for k in range(len(row)):
            halves[k] = np.int32(np.rint(row[k] * scale))
        for k in range(len(pairs)):
            panel[k, lane] = pairs[k]


@serial
def _pack_column_strip(matrix: np.ndarray, panels: np.ndarray, units: np.ndarray, a: int, b: int) -> None:
    side = panels.shape[2]
    scales, zeros, pairs = np.zeros(b - a, np.float32), np.zeros(b - a, np.float32), np.zeros(b - a + side, np.int32)
    for k in range(len(matrix)):
        row = matrix[k][a:b]
        for j in range(b - a):
            scales[j] += row[j] * row[j]
    for j in range(b - a):
        units[a + j] = _unit(scales[j])
        scales[j] = np.float32(1) / units[a + j]
    strip = panels[a // side : (b + side - 1) // side]
    for k in range(panels.shape[1]):
        even, odd = matrix[2 * k][a:b], matrix[2 * k + 1][a:b] if 2 * k + 1 < len(matrix) else zeros
        for j in range(b - a):
            pairs[j] = np.int32(np.rint(even[j] * scales[j])) & 0xFFFF | np.int32(np.rint(odd[j] * scales[j])) << 16
        for panel in range(len(strip)):
            for lane in range(side):
                strip[panel, k, lane] = pairs[np.uint64(panel * side + lane)]


@parallel
def _pack_rows(matrix: np.ndarray, panels: np.ndarray, units: np.ndarray) -> None:
    side = panels.shape[2]
    for panel in prange(len(panels)):
        a, b = panel * side, (panel + 1) * side
        _pack_row_panel(matrix[a:b], panels[panel], units[a:b])


@parallel
def _pack_columns(matrix: np.ndarray, panels: np.ndarray, units: np.ndarray) -> None:
    for strip in prange((len(units) + _STRIP - 1) // _STRIP):
        _pack_column_strip(matrix, panels, units, strip * _STRIP, min(len(units), (strip + 1) * _STRIP))


@intrinsic
def _tile(typing: Any, left: Any, right: Any, sums: Any) -> Any:
    """In a kernel: `sums` = one left panel times one right panel. LLVM's vectoriser cannot find this loop."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, sums = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        words, halves = ir.VectorType(ir.IntType(32), _LANES), ir.VectorType(ir.IntType(16), 2 * _LANES)
        multiply_pairs = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(words, [halves, halves]), "llvm.x86.avx2.pmadd.wd"
        )

        def at(array: Any, line: Any, side: int, offset: int, kind: Any) -> Any:
            index = builder.add(builder.mul(line, cgutils.intp_t(side)), cgutils.intp_t(offset))
            return builder.bitcast(builder.gep(array.data, [index]), kind.as_pointer())

        offsets = range(0, _TILE_COLUMNS, _LANES)
        totals = {(i, j): cgutils.alloca_once_value(builder, words(None)) for i in range(_TILE_ROWS) for j in offsets}
        with cgutils.for_range(builder, builder.extract_value(left.shape, 0)) as loop:
            columns = {j: builder.load(at(right, loop.index, _TILE_COLUMNS, j, halves), align=4) for j in offsets}
            for i in range(_TILE_ROWS):
                pair = builder.load(at(left, loop.index, _TILE_ROWS, i, ir.IntType(32)))
                first = builder.insert_element(words(None), pair, cgutils.int32_t(0))
                spread = builder.bitcast(builder.shuffle_vector(first, first, words(None)), halves)
                for j in offsets:
                    products = builder.call(multiply_pairs, [spread, columns[j]])
                    builder.store(builder.add(builder.load(totals[i, j]), products), totals[i, j])
        for (i, j), total in totals.items():
            builder.store(builder.load(total), at(sums, cgutils.intp_t(i), _TILE_COLUMNS, j, words), align=4)

    return numba.void(left, right, sums), emit


@serial
def _multiply_block(
    left: np.ndarray, left_units: np.ndarray, right: np.ndarray, right_units: np.ndarray, out: np.ndarray
) -> None:
    sums = np.empty((len(left), _TILE_ROWS, _TILE_COLUMNS), np.int32)
    by_row = sums.reshape(-1, _TILE_COLUMNS)
    for across in range(len(right)):
        for down in range(len(left)):
            _tile(left[down], right[across], sums[down])  # type: ignore[call-arg]
        first = np.uint64(across * _TILE_COLUMNS)
        for i in range(len(out)):
            for j in range(min(np.uint64(_TILE_COLUMNS), np.uint64(out.shape[1]) - first)):
                out[i, first + j] = np.float32(by_row[i, j]) * right_units[first + j] * left_units[i]


@parallel
def _multiply(
    left: np.ndarray, left_units: np.ndarray, right: np.ndarray, right_units: np.ndarray, blocks: int, out: np.ndarray
) -> None:
    for block in prange(blocks):
        first, last = np.int64(block) * len(left) // blocks, np.int64(block + 1) * len(left) // blocks
        a, b = first * _TILE_ROWS, last * _TILE_ROWS
        _multiply_block(left[first:last], left_units[a:b], right, right_units, out[a:b])
