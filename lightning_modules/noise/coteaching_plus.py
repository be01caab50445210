"""Co-teaching+: Yu et al., "How does Disagreement Help Generalization against Label Corruption?" (2019)."""

import torch
from torch import Tensor

from datamodules.constraints import Share, Whole, configurable
from lightning_modules.base import Method


def forget_rate_at(epoch: int, final: float) -> float:
    """A ramp from 0 that reaches `final` at epoch 9."""
    return final * min(epoch / 9, 1)


def keep_smallest(losses: Tensor, candidates: Tensor, forget_rate: float) -> Tensor:
    """Flag the floor((1 - r) n) of n candidates with the smallest loss, or all if that is 0.

    With no candidate, every row is flagged. Shapes are fixed, so that a GPU never waits.
    """
    count = ((1 - forget_rate) * candidates.sum().double() + 1e-9).long()
    ranks = losses.detach().masked_fill(~candidates, torch.inf).argsort(stable=True).argsort()
    return torch.where(count > 0, ranks < count, candidates) | ~candidates.any()


@configurable
class CoteachingPlus(Method):
    """Two networks. Among the rows on which they disagree, each learns from the other's small-loss ones.

    In the first `warm_up_epochs` all rows are candidates, which is plain Co-teaching. The first network
    predicts. Departures from the authors' code: softmax is applied once and the loss divided once, and
    a batch with no disagreement is always used whole.
    """

    forget_rate: Share = 0.2
    warm_up_epochs: Whole = 0

    relabels = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.peer = self.task.new_backbone()

    def step(self, batch: Tensor) -> Tensor:
        features, given = self.data.gather(batch)
        first, second = self.backbone(features), self.peer(features)
        self.remember(batch, first)
        candidates = (first.argmax(1) != second.argmax(1)) | (self.current_epoch < self.warm_up_epochs)
        self.track("disagreement", candidates.float().mean())
        return self.exchange(self.loss(first, given, batch), self.loss(second, given, batch), given, candidates)

    def exchange(self, first: Tensor, second: Tensor, given: Tensor, candidates: Tensor) -> Tensor:
        """The sum of each network's mean loss on the rows that the other keeps."""
        rate = forget_rate_at(self.current_epoch, self.forget_rate)
        by_first, by_second = keep_smallest(first, candidates, rate), keep_smallest(second, candidates, rate)
        return self.balanced(first, given, by_second) + self.balanced(second, given, by_first)
