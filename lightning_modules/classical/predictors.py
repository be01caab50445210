"""Prediction from the plain arrays that `export` makes. It does not need scikit-learn."""

from collections.abc import Callable, Mapping

import numba
import numpy as np
from scipy.special import softmax

from lightning_modules.classical import pool
from lightning_modules.classical.boosters import open_booster
from lightning_modules.classical.committee import Committee

Arrays = Mapping[str, np.ndarray]
Predictor = Callable[[np.ndarray], np.ndarray]
_ROWS_AT_ONCE = 4096


def restore(kind: str, arrays: Arrays, classes: int) -> Predictor:
    """Scaled features to probabilities. Classes outside `arrays["classes"]` had no training row, and get 0."""
    if kind not in _KINDS:
        raise ValueError(f"its kind, {kind}, needs a newer malfit")
    predict = _KINDS[kind](arrays)

    def over_all_classes(features: np.ndarray) -> np.ndarray:
        chances = np.zeros((len(features), classes), np.float32)
        for start in range(0, len(features), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            chances[block, arrays["classes"]] = predict(features[block].astype(np.float32, copy=False))
        return chances

    return over_all_classes


def _linear(arrays: Arrays) -> Predictor:
    return lambda features: softmax(features @ arrays["weights"] + arrays["bias"], axis=1)


def _boosted(arrays: Arrays) -> Predictor:
    return lambda features: softmax(leaf_sums(arrays, features) + arrays["bias"], axis=1)


def _forest(arrays: Arrays) -> Predictor:
    return lambda features: leaf_sums(arrays, features)


def _lightgbm(arrays: Arrays) -> Predictor:
    booster = open_booster(arrays["text"])

    def predict(features: np.ndarray) -> np.ndarray:
        chances = np.asarray(booster.predict(features))
        return chances if chances.ndim == 2 else np.stack([1 - chances, chances], 1)

    return predict


def _pool(arrays: Arrays) -> Predictor:
    return lambda features: pool.chances(arrays, features)


def _committee(arrays: Arrays) -> Predictor:
    return Committee(arrays).chances


_KINDS = {
    "committee": _committee,
    "pool": _pool,
    "linear": _linear,
    "boosted": _boosted,
    "forest": _forest,
    "lightgbm": _lightgbm,
}


def leaf_sums(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    """Rows x classes: the sum over trees of the leaf that each row reaches."""
    sums = np.zeros((len(features), len(arrays["classes"])))
    _add_leaves(features, arrays["trees"], arrays["nodes"], arrays["thresholds"], arrays["leaves"], sums)
    return sums


@numba.njit(cache=True, boundscheck=True, nogil=True)
def _add_leaves(
    features: np.ndarray,
    trees: np.ndarray,
    nodes: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A tree is (root, first class it adds to). A node is (column, left, right), or (-1, leaf, leaf)."""
    for root, first_class in trees:
        for row in range(len(features)):
            node = root
            while nodes[node, 0] >= 0:
                child = nodes[node, 1 if features[row, nodes[node, 0]] <= thresholds[node] else 2]
                if child <= node:
                    raise ValueError("The model's trees are damaged.")
                node = child
            for k in range(leaves.shape[1]):
                sums[row, first_class + k] += leaves[nodes[node, 1], k]
