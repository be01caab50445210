"""Prediction from the plain arrays that `export` makes. It does not need scikit-learn."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import softmax

from lightning_modules.classical import pool
from lightning_modules.classical.trees import leaf_sums
from lightning_modules.drift.scout.committee import Committee

Arrays = Mapping[str, np.ndarray]
Predictor = Callable[[np.ndarray], np.ndarray]
_ROWS_AT_ONCE = 4096


def restore(kind: str, arrays: Arrays, classes: int) -> Predictor:
    """Scaled features to probabilities. Classes outside `arrays["classes"]` had no training row, and get 0."""
    if kind not in _KINDS:
        raise ValueError(f"its kind, {kind}, needs a newer malfit")
    predict = _KINDS[kind](arrays)

    def over_all_classes(features: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(features), classes), np.float32)
        for start in range(0, len(features), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            probabilities[block, arrays["classes"]] = predict(features[block].astype(np.float32, copy=False))
        return probabilities

    return over_all_classes


def _linear(arrays: Arrays) -> Predictor:
    return lambda features: softmax(features @ arrays["weights"] + arrays["bias"], axis=1)


def _boosted(arrays: Arrays) -> Predictor:
    return lambda features: softmax(leaf_sums(arrays, features) + arrays["bias"], axis=1)


def _forest(arrays: Arrays) -> Predictor:
    return lambda features: leaf_sums(arrays, features)


def _lightgbm(arrays: Arrays) -> Predictor:
    from lightgbm import Booster
    from lightgbm.basic import LightGBMError

    try:
        booster = Booster(model_str=arrays["text"].tobytes().decode())
    except LightGBMError as error:
        raise ValueError(error) from error

    def predict(features: np.ndarray) -> np.ndarray:
        probabilities = np.asarray(booster.predict(features))
        return probabilities if probabilities.ndim == 2 else np.stack([1 - probabilities, probabilities], 1)

    return predict


def _pool(arrays: Arrays) -> Predictor:
    return lambda features: pool.probabilities(arrays, features)


def _committee(arrays: Arrays) -> Predictor:
    return Committee(arrays).probabilities


_KINDS = {
    "committee": _committee,
    "pool": _pool,
    "linear": _linear,
    "boosted": _boosted,
    "forest": _forest,
    "lightgbm": _lightgbm,
}
