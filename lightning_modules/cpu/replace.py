"""MORSE's augmentation, drawing random numbers only for the cells that it replaces."""

from functools import cache

import numpy as np
import torch
from numba import prange
from torch import Tensor

from lightning_modules.cpu.kernels import cells, parallel, serial, share_threads

_GAP_BITS = 12


def replace_cells(table: Tensor, rows: Tensor, share: float, donors: Tensor, spans: Tensor, out: Tensor) -> None:
    """Fill `out` with `table[rows]`, each cell taken with chance `share` from a random donor's same column.

    Row i's donors are the `spans[i, 1]` entries of `donors` that start at `spans[i, 0]`.
    """
    share_threads()
    seed = int(torch.randint(2**62, ()))
    _replace(cells(table), cells(rows.contiguous()), _gaps(share), cells(donors), cells(spans), seed, cells(out))


@cache
def _gaps(share: float) -> np.ndarray:
    """Quantiles of the number of cells skipped between two replaced ones, which is geometric."""
    levels = (np.arange(2**_GAP_BITS) + 0.5) / 2**_GAP_BITS
    with np.errstate(divide="ignore"):
        return np.minimum(np.log(levels) / np.log1p(-float(share)), 2**30).astype(np.uint32)


@serial
def _mix(state: np.uint64) -> np.uint64:
    """SplitMix64's output function. A counter-based stream gives the same draws on any number of threads."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@serial
def _replace_row(
    table: np.ndarray, row: np.ndarray, gaps: np.ndarray, donors: np.ndarray, seed: int, out: np.ndarray
) -> None:
    for column in range(len(row)):
        out[column] = row[column]
    state, position = _mix(np.uint64(seed)), np.uint64(0)
    while True:
        state += np.uint64(0x9E3779B97F4A7C15)
        bits = _mix(state)
        position += gaps[bits & np.uint64(2**_GAP_BITS - 1)]
        if position >= np.uint64(len(row)):
            return
        donor = donors[((bits >> np.uint64(32)) * np.uint64(len(donors))) >> np.uint64(32)]
        out[position] = table[np.uint64(donor), position]
        position += np.uint64(1)


@parallel
def _replace(
    table: np.ndarray,
    rows: np.ndarray,
    gaps: np.ndarray,
    donors: np.ndarray,
    spans: np.ndarray,
    seed: int,
    out: np.ndarray,
) -> None:
    for i in prange(len(rows)):
        own_donors = donors[spans[i, 0] : spans[i, 0] + spans[i, 1]]
        _replace_row(table, table[rows[i]], gaps, own_donors, seed + np.int64(i), out[i])
