"""Rows as LightGBM and scikit-learn take them."""

from typing import Any

import numpy as np


def for_library(features: np.ndarray) -> Any:
    """The libraries widen bytes to floats, so mostly zero 0/1 data goes to them as a sparse matrix."""
    if features.dtype != np.uint8 or np.count_nonzero(features) >= 0.1 * features.size:
        return features.astype(np.float32, copy=False)
    from scipy.sparse import csr_matrix

    cells, width = np.flatnonzero(features.view(bool)), features.shape[1]
    starts = np.searchsorted(cells, width * np.arange(len(features) + 1))
    return csr_matrix((np.ones(len(cells), np.float32), cells % width, starts), features.shape)
