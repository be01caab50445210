"""The check that an update must pass, in `method=scout` and in `malfit month update`. `docs/month.md` explains it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from lightning_modules.drift.scout.answers import SURE, Answers, LabelPosteriors
from lightning_modules.drift.scout.committee import Committee, keys_of
from lightning_modules.drift.scout.coreset import Coreset

_CLASSES = "benign", "malware"
_LEAST_SURPRISES, _CARELESS = 0.15, 0.9  # How often careful and careless answers contradict the model.
_MOST_EVIDENCE, _SMALL_ROUND = 4, 10
_TOLERATED = np.array([0.01, 0.05])  # Of the trusted rows of each class.
_RECENT_ROWS, _OVERTURNED = 1024, 0.25


def contradictions(
    answers: Answers, rounds: np.ndarray, new: Collection[int], aside: Collection[int]
) -> dict[int, str]:
    """The `new` rounds of answers that contradict the model too often, each with the reason.

    `rounds` has a number for each answer. This is a CUSUM test (Page, 1954) on the log likelihood ratio of careless
    to careful answers, for three kinds of carelessness: all malware, all benign, and inverted. So evidence adds up
    over rounds that are too small to tell, and half of it outlasts a round that was set `aside`.
    """
    expected, sureness = (answers.priors > 0).astype(int), abs(answers.priors)
    against, usual = expected != answers.labels, np.maximum(expit(-sureness), _LEAST_SURPRISES)
    # Near the boundary, drift alone can make all answers alike.
    ratios = np.log(np.where(against, _CARELESS / usual, (1 - _CARELESS) / (1 - usual))) * np.minimum(sureness, 1)
    inverted = logit(usual) * np.where(against, -1, 1)
    total, suspects, reasons = np.zeros(3), [set[int]() for _ in range(3)], dict[int, str]()
    for number in np.unique(rounds).tolist():
        in_round = rounds == number
        evidence = np.r_[np.bincount(expected[in_round], ratios[in_round], 2), inverted[in_round].sum()]
        total = np.maximum(total + evidence / (1 + (in_round.sum() < _SMALL_ROUND)), 0)
        for kind in range(3):
            suspects[kind] = suspects[kind] | ({number} if evidence[kind] > 0 else set()) if total[kind] else set()
        if total.max() > _MOST_EVIDENCE:
            kind = int(total.argmax())
            rows = np.isin(rounds, refused := list(suspects[kind].intersection(new))) & (expected != 1 - kind)
            reason = (
                f"{against[rows].sum()} of {rows.sum()} answers"
                f"{f' on samples that looked like {_CLASSES[kind]}' if kind < 2 else ''} contradict the model, "
                f"where about {usual[rows].sum():.0f} would be usual"
            )
            reasons |= dict.fromkeys(refused, reason)
            # Otherwise the user has approved it.
            total = np.minimum(total, _MOST_EVIDENCE / 2) * (number in new or number in aside)
    return reasons


@dataclass(frozen=True)
class Check:
    """Compares a `candidate` with the `standing` model and the `best` earlier one, on rows that have no answer.

    Attributes:
        posteriors: Of all answers that the candidate has learnt from.
        new: Those among them that neither earlier model has learnt from.
        recent: The latest month's distinct vectors, in random order.
    """

    coreset: Coreset
    candidate: Committee
    standing: Committee
    best: Committee
    posteriors: LabelPosteriors
    new: Answers
    recent: np.ndarray

    def objection(self) -> str:
        """Why the candidate must not be promoted, or ""."""
        return (
            self._on_trusted_rows(self.standing, "the model in use", 1)
            or self._on_trusted_rows(self.best, "the best earlier model", 2)
            or self._on_recent_rows()
        )

    def is_best(self) -> bool:
        """By the errors on trusted rows, with each class weighted by its tolerance. A tie goes to the candidate."""
        labels = self.coreset.check_labels
        weights = 1 / (_TOLERATED * np.bincount(labels, minlength=2))[labels]
        return bool(weights[self._errors(self.candidate)].sum() <= weights[self._errors(self.best)].sum() + 1e-9)

    def _errors(self, model: Committee) -> np.ndarray:
        wrong = (self.coreset.logits_under(model) > 0) != self.coreset.check_labels
        wrong[wrong] = ~np.isin(keys_of(self.coreset.check_features[wrong]), self.posteriors.keys)
        return wrong

    def _on_trusted_rows(self, earlier: Committee, name: str, slack: int) -> str:
        """The best of many models owes some of its lead to luck, so it gets more `slack`."""
        old, new = self._errors(earlier), self._errors(self.candidate)
        for label, tolerated in enumerate(slack * _TOLERATED):
            rows = self.coreset.check_labels == label
            before, now = old[rows].sum(), new[rows].sum()
            if now - before > max(tolerated * rows.sum(), (1 + slack) * (old != new)[rows].sum() ** 0.5):
                return f"it is wrong on {now} of {rows.sum()} trusted {_CLASSES[label]} rows, and {name} on {before}"
        return ""

    def _on_recent_rows(self) -> str:
        """The best model is the judge unless drift has outdated it, so that it cannot block right answers for ever."""

        def mistakes(model: Committee) -> int:
            return int(((model.views(self.new.features).logits > 0) != self.new.labels).sum())

        is_outdated = self.best is not self.standing and mistakes(self.best) > mistakes(self.standing)
        judge, name = (self.standing, "the model in use") if is_outdated else (self.best, "the best earlier model")
        keys = keys_of(features := self.recent[:_RECENT_ROWS])
        old, new = judge.views(features, keys).priors, self.candidate.views(features, keys).logits
        for label, sign in enumerate((-1, 1)):
            sure = (sign * old >= SURE) & ~np.isin(keys, self.posteriors.keys)
            if (overturned := (sign * new[sure] < 0).sum()) > _OVERTURNED * sure.sum() + sure.sum() ** 0.5:
                return f"it overturns {overturned} of {sure.sum()} sure, recent {_CLASSES[label]} verdicts of {name}"
        return ""
