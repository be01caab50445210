"""Sift's estimate of each row's true class: leave-one-out ridge scores, joined to the given label by Bayes' rule."""

from dataclasses import dataclass

import torch
from torch import Tensor

_ROWS_AT_ONCE = 8192
_PRIOR_ROWS = 50


@dataclass(frozen=True)
class Ridge:
    """A fit to soft labels. `scores` and `leverage` are each row's under a fit without it; see `WithRidge`."""

    weights: Tensor
    spread: Tensor
    scores: Tensor
    leverage: Tensor


def class_balance(soft: Tensor, power: float) -> Tensor:
    """A weight for each class: its size to the minus `power`, scaled to a mean of 1 over the rows."""
    sizes = soft.sum(0)
    weights = (sizes + 0.5) ** -power
    return weights * len(soft) / (weights * sizes).sum()


def fit_ridge(embedded: Tensor, soft: Tensor, penalty: float, balance: float) -> Ridge:
    """Least squares in which a row counts once for each class, by its share of it and that class's weight."""
    by_class, size = class_balance(soft, balance), embedded.shape[1]
    parts = list(zip(embedded.split(_ROWS_AT_ONCE), soft.split(_ROWS_AT_ONCE), strict=True))
    gram = penalty * torch.eye(size, dtype=torch.float64, device=soft.device)
    moments = gram.new_zeros(size, soft.shape[1])
    for rows, own in parts:
        gram += rows.T @ (rows * (own @ by_class)[:, None])
        moments += rows.T @ (own * by_class)
    spread = torch.linalg.inv(torch.linalg.cholesky(gram)).T
    weights, spread = (spread @ (spread.T @ moments)).float(), spread.float()
    scores, leverage = torch.empty_like(soft), soft.new_empty(len(soft))
    for (rows, own), score, lever in zip(
        parts, scores.split(_ROWS_AT_ONCE), leverage.split(_ROWS_AT_ONCE), strict=True
    ):
        inside = (rows @ spread).square().sum(1)
        rest = (1 - inside * (own @ by_class)).clamp(min=1e-4)
        score.copy_((rows @ weights - inside[:, None] * own * by_class) / rest[:, None])
        lever.copy_(inside / rest)
    return Ridge(weights, spread, scores, leverage)


@dataclass(frozen=True)
class Noise:
    """p(class | row) = softmax(temperature x scores + ln prior), and p(given | class) = transition."""

    transition: Tensor
    prior: Tensor
    temperature: float

    @classmethod
    def guess(cls, given: Tensor, classes: int) -> "Noise":
        """Half of all labels are drawn at random."""
        shares = (given.bincount(minlength=classes) + 0.5) / (len(given) + classes / 2)
        return cls((torch.eye(classes, device=given.device) + shares) / 2, shares, 10.0)

    def probabilities(self, scores: Tensor, factor: float = 1) -> Tensor:
        return (factor * self.temperature * scores + self.prior.log()).softmax(1)

    def posterior(self, scores: Tensor, given: Tensor) -> Tensor:
        """p(class | row, given label), in the place of `scores`."""
        for own, labels in zip(scores.split(_ROWS_AT_ONCE), given.split(_ROWS_AT_ONCE), strict=True):
            own.copy_((self.temperature * own + (self.prior * self.transition.T).log()[labels]).softmax(1))
        return scores

    def improved(self, scores: Tensor, given: Tensor) -> "Noise":
        """One step of expectation-maximisation on the likelihood of the given labels.

        A small class has too few rows to show where its labels go. So each line of the transition matrix
        leans on fifty imagined rows with the overall noise rate, and no class is far noisier than that.
        """
        of_given, classes = self.transition.T[given], len(self.prior)
        factor = max(
            [0.8, 1, 1.25], key=lambda f: float((self.probabilities(scores, f) * of_given).sum(1).log().mean())
        )
        joint = (probabilities := self.probabilities(scores, factor)) * of_given
        soft = joint / joint.sum(1, keepdim=True)
        prior = self.prior * (soft.sum(0) + 1) / (probabilities.sum(0) + 1)
        counts = soft.new_zeros(classes, classes).index_add_(0, given, soft).T
        right, others = counts.trace() / len(given), 1 - torch.eye(classes, device=given.device)
        usual = others * (counts.sum(0) + 0.5).sqrt()
        wrong = others * (counts + 1e-6) + _PRIOR_ROWS * (1 - right) * usual / usual.sum(1, keepdim=True)
        kept = ((counts.diag() + _PRIOR_ROWS * right) / (counts.sum(1) + _PRIOR_ROWS)).clamp(float(right) / 2, 1 - 1e-6)
        transition = kept.diag() + (1 - kept[:, None]) * wrong / wrong.sum(1, keepdim=True)
        return Noise(transition, prior / prior.sum(), min(100, factor * self.temperature))
