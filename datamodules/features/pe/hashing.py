"""The hashing trick, as scikit-learn's `FeatureHasher` does it, for many rows at once."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from mmh3 import hash as murmur


def hashed(
    rows: Sequence[Sequence[str]], buckets: int, weights: Iterable[float] | None = None, signed: bool = True
) -> np.ndarray:
    """Rows x buckets. A token adds its weight to bucket |h| mod `buckets`, with the sign of its MurmurHash3 h."""
    sizes = list(map(len, rows))
    hashes = np.fromiter(map(murmur, chain.from_iterable(rows)), np.int64, sum(sizes))
    values = np.where((hashes < 0) & signed, -1.0, 1.0) * (
        1 if weights is None else np.fromiter(weights, float, len(hashes))
    )
    cells = np.repeat(np.arange(len(rows)) * buckets, sizes) + np.abs(hashes) % buckets
    return np.bincount(cells, values, len(rows) * buckets).reshape(-1, buckets)
