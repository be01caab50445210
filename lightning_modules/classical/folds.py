"""Scoring each training row with a model that has not seen it."""

from collections.abc import Callable

import numpy as np


def out_of_fold(fold: np.ndarray, score: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """`score(fitted, held_out)` takes row numbers. It fits on the first, and returns the scores of the second."""
    scores = [score(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in np.unique(fold)]
    return np.concatenate(scores)[np.argsort(np.argsort(fold, kind="stable"))]


def stratified_folds(labels: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. Unlike scikit-learn's, it takes classes with fewer rows than folds."""
    order = np.lexsort((np.random.default_rng([seed, 1]).random(len(labels)), labels))
    return np.argsort(order) % folds
