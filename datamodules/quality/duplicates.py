"""Finding rows with the same features."""

from itertools import chain

import numpy as np
from numpy.typing import DTypeLike
from xxhash import xxh3_64_intdigest

from datamodules.samples import row_blocks
from datamodules.stored_rows import Features


def digests(features: Features, dtype: DTypeLike | None = None) -> np.ndarray:
    """64 bits for each row, equal for rows that are equal as `dtype`."""
    zero = np.zeros((), dtype or features.dtype)  # Adding it sets the type, and turns -0.0 into 0.0.
    keys = np.empty(len(features), np.uint64)
    for block in row_blocks(features):
        keys[block] = list(map(xxh3_64_intdigest, np.add(features[block], zero, order="C")))
    return keys


def grouped(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The different keys, sorted; the first row of each; and each row's place among them."""
    different, places = np.unique(keys, return_inverse=True)  # Its own first rows take a far slower, stable sort.
    first = np.full(len(different), len(keys))
    np.minimum.at(first, places, np.arange(len(keys)))
    return different, first, places


def distinct(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct vector, in order, and for every row its vector's place in that list."""
    return _first_rows(digests(features))


def distinct_texts(texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `distinct`."""
    blocks = (texts[start : start + 2**16].tolist() for start in range(0, len(texts), 2**16))
    return _first_rows(np.fromiter(map(hash, chain.from_iterable(blocks)), np.int64, len(texts)))


def _first_rows(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, first, vector = grouped(keys)
    is_first = np.zeros(len(keys), bool)
    is_first[first] = True
    return np.flatnonzero(is_first), (is_first.cumsum() - 1)[first[vector]]


def unseen(features: Features, known: Features) -> np.ndarray:
    """Flag the rows that equal no row of `known`."""
    dtype = np.result_type(features.dtype, known.dtype)
    return ~np.isin(digests(features, dtype), digests(known, dtype))


def replaced(values: np.ndarray, keys: np.ndarray, known: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A copy of `values`, with one of `others` wherever the key is among the sorted `known`."""
    places = np.searchsorted(known, keys)
    is_known, values = places < np.searchsorted(known, keys, "right"), values.copy()
    values[is_known] = others[places[is_known]]
    return values
