"""MORSE: Wu et al., "From Grim Reality to Practical Solution: Malware Classification in Real-World Noise" (2023)."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from datamodules.constraints import Count, NonNegative, Share, Whole, configurable
from lightning_modules.augment import Marginals
from lightning_modules.base import Method
from lightning_modules.selection import smallest_per_class


def pseudo_labels(logits: Tensor, given: Tensor, temperature: float, given_share: float) -> tuple[Tensor, Tensor]:
    """Soft targets, and the confidence that is compared with the threshold.

    The guess is softmax(logits / temperature), with its maximum as the confidence. At temperature 0
    it is the one-hot argmax, with the plain softmax's maximum. The given label makes up `given_share`.
    """
    guess = (logits / (temperature or 1)).softmax(1)
    confidence, best = guess.max(1)
    if not temperature:
        guess = one_hot(best, logits.shape[1]).float()
    return (1 - given_share) * guess + given_share * one_hot(given, logits.shape[1]), confidence


def doubted_loss(logits: Tensor, targets: Tensor, used: Tensor, weights: Tensor) -> Tensor:
    """The mean over all rows of used x sum_k(-w_k t_k ln p_k): equation 5, for soft targets."""
    return (cross_entropy(logits, targets, weights, reduction="none") * used).mean()


def cycle(rows: Tensor, steps: int, size: int) -> Tensor:
    """Steps x size rows in random order. A row repeats only once all have been used, and never in a batch."""
    size = min(size, len(rows))
    if not size:
        return rows.new_empty(steps, 0)
    whole = len(rows) // size
    passes = [torch.randperm(len(rows), device=rows.device)[: whole * size] for _ in range(-(-steps // whole))]
    return rows[torch.cat(passes)[: steps * size]].view(steps, size)


@configurable
class Morse(Method):
    """Algorithm 2: FixMatch, with each class's small-loss rows as the labelled set.

    After a warm-up on all given labels, each epoch keeps the `kept_share` of each given class with
    the smallest loss, and doubts the rest. A step minimises

        CE(weak view of kept rows, given) + doubted_weight x CE(strong view of doubted rows, pseudo-label)

    where the pseudo-label comes from a weak view, and counts only above `threshold`. Both terms are
    class-balanced from `reweight_from` on. `conf/method/morse.yaml` describes each argument.

    Departures from the authors' release: every class keeps at least one row (there, none under 7
    rows). An epoch has as many steps as there are full batches in the training set, whatever
    `kept_share` is, and at least one (there, none under about 900 rows). The last epoch is reported
    (there, the best on test rows).
    """

    reweight: bool = True
    warm_up_epochs: Whole = 10
    kept_share: Share = 0.15
    doubted_ratio: Count = 6
    doubted_weight: NonNegative = 1.0
    weak_share: Share = 0.1
    strong_share: Share = 0.2
    augmentation: Literal["marginal", "class"] = "marginal"
    temperature: NonNegative = 0.5
    given_share: Share = 0.05
    threshold: Share = 0.4
    count_threshold: Share = 0.95
    count_rows: Literal["all", "doubted"] = "all"

    relabels = True

    @cached_property
    def marginals(self) -> Marginals:
        return Marginals(self.data.features, self.seed, self.data.labels if self.augmentation == "class" else None)

    def batches(self) -> Sequence[Any]:
        if self.current_epoch < self.warm_up_epochs:
            return super().batches()
        given, rows = self.data.labels, torch.arange(len(self.data), device=self.device)
        logits = self.score_rows()
        self.remember(rows, logits)
        losses = cross_entropy(logits, given, reduction="none")
        flags = smallest_per_class(losses.cpu().numpy(), given.cpu().numpy(), self.kept_share)
        self.kept = kept = torch.from_numpy(flags).to(self.device)

        confidence, predicted = logits.softmax(1).max(1)
        counted = confidence >= self.count_threshold
        self.class_weight = self.weights_for(given, kept)
        self.pseudo_weight = self.weights_for(predicted, counted if self.count_rows == "all" else counted & ~kept)

        size, doubted_size = self.batch_size, self.batch_size * self.doubted_ratio
        steps = max(1, len(rows) // (size + doubted_size))
        return list(zip(cycle(rows[kept], steps, size), cycle(rows[~kept], steps, doubted_size), strict=True))

    def step(self, batch: Any) -> Tensor:
        if self.current_epoch < self.warm_up_epochs:
            return super().step(batch)
        kept, doubted = batch
        given = self.data.labels[kept]
        if len(doubted) < 2:  # Nearly every row is kept, and BatchNorm needs two.
            logits = self.backbone(self.marginals.views((kept, self.weak_share)))
            return self.balanced(self.loss(logits, given, kept), given)

        with torch.no_grad():
            guess = self.backbone(self.marginals.views((doubted, self.weak_share)))
            targets, confidence = pseudo_labels(guess, self.data.labels[doubted], self.temperature, self.given_share)
            used = confidence >= self.threshold
        sizes = [len(kept), len(doubted)]
        views = self.marginals.views((kept, self.weak_share), (doubted, self.strong_share))
        of_kept, of_doubted = self.backbone(views, sizes).split(sizes)
        on_kept = self.balanced(self.loss(of_kept, given, kept), given)
        on_doubted = doubted_loss(of_doubted, targets, used, self.pseudo_weight)
        self.track("kept_loss", on_kept)
        self.track("doubted_loss", on_doubted)
        self.track("pseudo_labels_used", used.float().mean())
        return on_kept + self.doubted_weight * on_doubted
