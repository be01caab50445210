"""Class-balanced weights by effective number of rows (Cui et al., 2019)."""

import torch
from torch import Tensor


def class_counts(labels: Tensor, classes: int, counted: Tensor | None = None) -> Tensor:
    """Rows per class, or only those flagged in `counted`. Unlike `bincount`, it does not stall a GPU."""
    ones = torch.ones_like(labels) if counted is None else counted.long()
    return labels.new_zeros(classes).index_add_(0, labels, ones)


def class_weights(counts: Tensor, beta: float) -> Tensor:
    """w_c = (1 - beta) / (1 - beta^n_c), rescaled to a mean of 1. An empty class counts as one row."""
    weights = (1 - beta) / (1 - beta ** counts.clamp(min=1).double())
    return (weights / weights.mean()).float()


def weighted_mean(losses: Tensor, weights: Tensor) -> Tensor:
    """sum(w l) / sum(w), so that weighting leaves the size of the loss alone."""
    return (losses * weights).sum() / weights.sum()
