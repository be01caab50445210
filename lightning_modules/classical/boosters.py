"""Passing rows and models to and from LightGBM and scikit-learn."""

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


def text_of(booster: Any) -> np.ndarray:
    """A LightGBM model as an array."""
    return np.frombuffer(booster.model_to_string().encode(), np.uint8)


def open_booster(text: np.ndarray) -> Any:
    """The reverse of `text_of`."""
    from lightgbm import Booster
    from lightgbm.basic import LightGBMError

    try:
        return Booster(model_str=text.tobytes().decode())
    except LightGBMError as error:
        raise ValueError(error) from error
