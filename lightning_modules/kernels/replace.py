"""MORSE's augmentation in one pass: gather and blend."""

import numpy as np
from numba import prange
from torch import Tensor

from lightning_modules.kernels.kernels import cells, parallel, serial, share_threads


def replace_cells(table: Tensor, donors: Tensor, flips: Tensor, picks: Tensor, out: Tensor) -> None:
    """Fill `out`. Line i of `picks` is a row of `table`, a row of `donors`, and where its mask starts in `flips`."""
    share_threads()
    _replace(cells(table), cells(donors), cells(flips), cells(picks), cells(out))


@serial
def _replace_row(row: np.ndarray, donor: np.ndarray, mask: np.ndarray, out: np.ndarray) -> None:
    for column in range(len(out)):
        kept, other = row[column], donor[column]
        out[column] = other if mask[column] else kept


@parallel
def _replace(table: np.ndarray, donors: np.ndarray, flips: np.ndarray, picks: np.ndarray, out: np.ndarray) -> None:
    for i in prange(len(picks)):
        _replace_row(table[picks[i, 0]], donors[picks[i, 1]], flips[picks[i, 2] :], out[i])
