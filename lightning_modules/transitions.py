"""Maths shared by the methods that model label noise as a matrix T[true, given]."""

import torch
from torch import Tensor


def pair_counts(true: Tensor, given: Tensor, classes: int) -> Tensor:
    """How many rows have each pair of a (guessed) true class and a given label."""
    counts = torch.zeros(classes * classes, device=true.device)
    return counts.index_add_(0, true * classes + given, counts.new_ones(len(true))).view(classes, classes)


def channel_loss(logits: Tensor, log_transition: Tensor, given: Tensor) -> Tensor:
    """-ln (p T)_y for each row: cross-entropy after the prediction has passed through the noise."""
    return -(logits.log_softmax(1) + log_transition.T.index_select(0, given)).logsumexp(1)
