"""Prediction from the plain arrays that `export` makes. It does not need scikit-learn."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import softmax

from lightning_modules.classical import pool
from lightning_modules.classical.trees import leaf_sums
from lightning_modules.drift.scout.committee import Committee

Arrays = Mapping[str, np.ndarray]
_ROWS_AT_ONCE = 4096


def predict(kind: str, arrays: Arrays, classes: int, features: np.ndarray) -> np.ndarray:
    """Scaled features to probabilities. Classes outside `arrays["classes"]` had no training row, and get 0."""
    probabilities = np.zeros((len(features), classes), np.float32)
    for start in range(0, len(features), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        probabilities[block, arrays["classes"]] = _KINDS[kind](arrays, features[block].astype(np.float32, copy=False))
    return probabilities


def check_arrays(kind: str, arrays: Arrays) -> None:
    """Raise a ValueError for a model that cannot be used."""
    if kind not in _KINDS:
        raise ValueError(f"its kind, {kind}, needs a newer malfit")
    if kind == "committee":
        Committee(arrays)
    if kind == "lightgbm":
        _booster(arrays["text"].tobytes())


@lru_cache(1)
def _booster(text: bytes) -> Any:
    from lightgbm import Booster
    from lightgbm.basic import LightGBMError

    try:
        return Booster(model_str=text.decode())
    except LightGBMError as error:
        raise ValueError(error) from error


def _lightgbm(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    probabilities = _booster(arrays["text"].tobytes()).predict(features)
    return probabilities if probabilities.ndim == 2 else np.stack([1 - probabilities, probabilities], 1)


_KINDS: dict[str, Callable[[Arrays, np.ndarray], np.ndarray]] = {
    "linear": lambda arrays, features: softmax(features @ arrays["weights"] + arrays["bias"], axis=1),
    "boosted": lambda arrays, features: softmax(leaf_sums(arrays, features) + arrays["bias"], axis=1),
    "forest": leaf_sums,
    "lightgbm": _lightgbm,
    "pool": pool.probabilities,
    "committee": lambda arrays, features: Committee(arrays).probabilities(features),
}
