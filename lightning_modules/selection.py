"""The small-loss split into kept and doubted rows."""

import numpy as np


def smallest_per_class(losses: np.ndarray, labels: np.ndarray, share: float) -> np.ndarray:
    """Flag the `share` of each class's rows with the smallest loss, and at least one row of each."""
    order = np.lexsort((losses, labels))
    sizes = np.bincount(labels)
    rank = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    kept = np.empty(len(labels), bool)
    kept[order] = rank < np.repeat(np.maximum(1, (sizes * share + 1e-9).astype(int)), sizes)
    return kept
