"""SLB (Alotaibi, Goodbrand and Maffeis, 2025), re-created from a description."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from datamodules.constraints import Count, Share, Whole, configurable
from lightning_modules.base import Method, Task


def revised(running: Tensor, given: Tensor, fallback: Tensor) -> Tensor:
    """Each row's label for the next epoch: its given one or its fallback, if `running` agrees; else -1."""
    best = running.argmax(1)
    return torch.where((best == given) | (best == fallback), best, -1)


class _Recording(Method):
    """Plain training that adds up each row's prediction and probabilities after every epoch."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.votes, self.probabilities = torch.zeros(2, *self.opinion.shape)

    def after_epoch(self) -> None:
        probabilities = self.score_rows().softmax(1).cpu()
        self.votes += one_hot(probabilities.argmax(1), self.data.class_count)
        self.probabilities += probabilities / self.max_epochs


@configurable
class Slb(Method):
    """A throwaway network calls a row clean if it predicts the given label after each of `split_epochs` epochs.

    Every other row gets its commonest prediction as a fallback. A new network trains on the clean rows, and from
    `revise_from` on takes each epoch the rows that `revised` admits, by a running mean of its probabilities.

    Departure: while fewer than two rows are admitted, all are, with their given labels.
    """

    reweight: bool = True
    reweight_from: Whole = 0
    split_epochs: Count = 5
    revise_from: Whole = 3
    new_share: Share = 0.95

    relabels = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.running: Tensor = nn.Buffer(torch.zeros_like(self.opinion))
        self.fallback: Tensor = nn.Buffer(self.data.labels.clone())
        self.admitted: Tensor = nn.Buffer(self.data.labels.clone())

    def before_training(self, fit: Callable[[Method], None]) -> None:
        settings = self.shared_settings() | {"reweight": False}
        fit(recording := _Recording(replace(self.task, max_epochs=self.split_epochs, reseeds=False, settings=settings)))
        given = self.data.labels.cpu()
        clean = recording.votes.gather(1, given[:, None]).ravel() == recording.max_epochs
        self.running, self.fallback = recording.probabilities, recording.votes.argmax(1)
        self.admitted = torch.where(clean, given, -1)

    def batches(self) -> Sequence[Any]:
        if (self.admitted >= 0).sum() < 2:
            self.admitted = self.data.labels.clone()
        rows = (self.admitted >= 0).nonzero().ravel()
        self.kept = self.admitted == self.data.labels
        self.class_weight = self.weights_for(self.admitted[rows])
        return self.in_batches(rows)

    def step(self, batch: Any) -> Tensor:
        labels = self.admitted[batch]
        return self.balanced(self.loss(self.backbone(self.data.gather(batch)[0]), labels, batch), labels)

    def after_epoch(self) -> None:
        logits = self.score_rows()
        self.remember(torch.arange(len(logits), device=self.device), logits)
        self.running.lerp_(logits.softmax(1), self.new_share)
        if self.current_epoch + 1 >= self.revise_from:
            self.admitted = revised(self.running, self.data.labels, self.fallback)
