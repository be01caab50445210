"""kNN label sanitization: Paudice et al., "Label Sanitization against Label Flipping Poisoning Attacks" (2018)."""

from collections.abc import Callable

import torch
from torch import Tensor

from datamodules.constraints import Count, Share, configurable
from lightning_modules.base import Method
from lightning_modules.relabelling import Relabelling

_BLOCK = 2048


def nearest(features: Tensor, count: int) -> Tensor:
    """Each row's `count` nearest other rows. A row is left out by its number, as data sets hold duplicates."""
    count, found = min(count, len(features) - 1), []
    for start in range(0, len(features), _BLOCK):
        rows = features[start : start + _BLOCK].float()
        best, numbers = rows.new_empty(len(rows), 0), torch.empty(len(rows), 0, dtype=torch.long)
        for other in range(0, len(features), _BLOCK):
            others = features[other : other + _BLOCK].float()
            distances = torch.addmm(others.square().sum(1), rows, others.T, alpha=-2)  # Squared, less a constant.
            if other == start:
                distances.fill_diagonal_(torch.inf)
            joined = torch.cat([numbers, torch.arange(other, other + len(others)).expand(len(rows), -1)], 1)
            best, places = torch.cat([best, distances], 1).topk(min(count, joined.shape[1]), largest=False)
            numbers = joined.gather(1, places)
        found.append(numbers)
    return torch.cat(found)


def vote(labels: Tensor, neighbours: Tensor, agreement: float) -> Tensor:
    """A row takes its neighbours' commonest label if its share is at least `agreement`. A tie changes nothing."""
    theirs = labels[neighbours]
    votes = (theirs[:, :, None] == theirs[:, None, :]).sum(2)
    most, place = votes.max(1, keepdim=True)
    alone = (votes == most).sum(1, keepdim=True) == most
    wins = alone & (most >= agreement * theirs.shape[1] - 1e-9)
    return torch.where(wins[:, 0], theirs.gather(1, place)[:, 0], labels)


@configurable
class LabelSanitization(Relabelling):
    """Repeats a vote among nearest neighbours until no label changes, or `passes` times, as it can oscillate.

    It erases classes much smaller than `neighbours`. Time grows with the square of the rows.
    """

    neighbours: Count = 10
    agreement: Share = 0.5
    passes: Count = 10

    def clean(self, fit: Callable[[Method], None]) -> Tensor:
        labels, neighbours = self.data.labels, nearest(self.data.features, self.neighbours)
        for _ in range(self.passes):
            labels, old = vote(labels, neighbours, self.agreement), labels
            if labels.equal(old):
                break
        return labels
