"""SLB (Alotaibi, Goodbrand and Maffeis, 2025), re-created from a description."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from datamodules.errors import check_number, check_whole
from lightning_modules.base import Method, Task


def revised(running: Tensor, given: Tensor, fallback: Tensor) -> Tensor:
    """Each row's label for the next epoch: its given one or its fallback, if `running` agrees; else -1."""
    best = running.argmax(1)
    return torch.where((best == given) | (best == fallback), best, -1)


class _Recording(Method):
    """Plain training that adds up each row's prediction and probabilities after every epoch."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.votes, self.chances = torch.zeros(2, *self.opinion.shape)

    def after_epoch(self) -> None:
        chances = self.score_rows().softmax(1).cpu()
        self.votes += one_hot(chances.argmax(1), self.data.class_count)
        self.chances += chances / self.epochs


class Slb(Method):
    """A throwaway network calls a row clean if it predicts the given label after each of `split_epochs` epochs.

    Every other row gets its commonest prediction as a fallback. A new network trains on the clean rows, and from
    `revise_from` on takes each epoch the rows that `revised` admits, by a running mean of its probabilities.

    Departure: while fewer than two rows are admitted, all are, with their given labels.
    """

    relabels = True
    running: Tensor
    fallback: Tensor
    admitted: Tensor

    def __init__(self, task: Task, split_epochs: int, revise_from: int, new_share: float) -> None:
        super().__init__(task)
        check_whole("method.split_epochs", split_epochs, 1)
        check_whole("method.revise_from", revise_from, 0)
        check_number("method.new_share", new_share, 0, 1)
        self.first = replace(task, epochs=split_epochs, settings=replace(task.settings, reweight=False))
        self.revise_from, self.new_share = revise_from, new_share
        self.register_buffer("running", torch.zeros_like(self.opinion))
        for name in ("fallback", "admitted"):
            self.register_buffer(name, self.data.labels.clone())

    def before_training(self, fit: Callable[[Method], None]) -> None:
        fit(recording := _Recording(self.first))
        given = self.data.labels.cpu()
        clean = recording.votes.gather(1, given[:, None]).ravel() == recording.epochs
        self.running, self.fallback = recording.chances, recording.votes.argmax(1)
        self.admitted = torch.where(clean, given, -1)

    def on_train_start(self) -> None:
        for name in ("running", "fallback", "admitted"):
            setattr(self, name, self.replicas.of_first(self.get_buffer(name)))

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
