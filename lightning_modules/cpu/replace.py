"""MORSE's augmentation in one pass: gather, draw the mask and blend."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from lightning_modules.cpu.kernels import cells, parallel, serial, share_threads


def replace_cells(table: Tensor, rows: Tensor, donors: Tensor, picks: Tensor, share: float, out: Tensor) -> None:
    """Fill `out` with `table[rows]`, each cell taken from `donors[picks]` instead with chance `share`."""
    share_threads()
    keys, limit = torch.randint(2**32, rows.shape), round(share * 2**24)
    _replace(cells(table), cells(rows.contiguous()), cells(donors), cells(picks), cells(keys), limit, cells(out))


@serial
def _replace_row(row: np.ndarray, donor: np.ndarray, key: int, limit: int, out: np.ndarray) -> None:
    # A cell's random number is a hash of its row's key and its column. Unlike a stream, that
    # vectorises, and is the same on any number of threads.
    word = np.uint32
    for column in range(len(out)):
        bits = word(word(key) + word(column) * word(0x9E3779B9))
        bits = word(word(bits ^ (bits >> word(16))) * word(0x85EBCA6B))  # MurmurHash3's finaliser.
        bits = word(word(bits ^ (bits >> word(13))) * word(0xC2B2AE35))
        own, other = row[column], donor[column]
        out[column] = other if np.int32(bits >> word(8)) < np.int32(limit) else own


@parallel
def _replace(
    table: np.ndarray,
    rows: np.ndarray,
    donors: np.ndarray,
    picks: np.ndarray,
    keys: np.ndarray,
    limit: int,
    out: np.ndarray,
) -> None:
    for i in prange(len(rows)):
        _replace_row(table[rows[i]], donors[picks[i]], keys[i], limit, out[i])
