"""Finding rows with the same features."""

import numpy as np
from numpy.typing import DTypeLike
from xxhash import xxh3_64_intdigest

from datamodules.samples import row_blocks
from datamodules.stored_rows import Features


def digests(features: Features, dtype: DTypeLike | None = None) -> np.ndarray:
    """64 bits for each row, equal for rows that are equal as `dtype`."""
    zero = np.zeros((), dtype or features.dtype)  # Adding it sets the type, and turns -0.0 into 0.0.
    found = np.empty(len(features), np.uint64)
    for block in row_blocks(features):
        found[block] = list(map(xxh3_64_intdigest, np.add(features[block], zero, order="C")))
    return found


def distinct(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct vector, in order, and for every row its vector's place in that list."""
    _, first, vector = np.unique(digests(features), return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[vector]


def unseen(features: Features, known: Features) -> np.ndarray:
    """Flag the rows that equal no row of `known`."""
    dtype = np.result_type(features.dtype, known.dtype)
    return ~np.isin(digests(features, dtype), digests(known, dtype))


def replaced(values: np.ndarray, keys: np.ndarray, known: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A copy of `values`, with one of `others` wherever the key is among the sorted `known`."""
    places = np.searchsorted(known, keys)
    found, values = places < np.searchsorted(known, keys, "right"), values.copy()
    values[found] = others[places[found]]
    return values
