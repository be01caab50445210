"""MORPH with a check on each update, so that it does not poison itself."""

from typing import Annotated

import numpy as np

from datamodules.constraints import Count, NonNegative, Range, Share, configurable
from datamodules.oracle import Month
from datamodules.quality.duplicates import distinct
from lightning_modules.drift.morph_paper import MorphPaper
from lightning_modules.drift.static import Arrays, Update

_MOST_HELD_BACK, _RECENT_MONTHS = 4096, 4
# Where training rows were balanced and live ones are not, their share of malware says nothing.
_MOST_UNSEEN = 1.5


@configurable
class Morph(MorphPaper):
    """An update is cut back, or undone, until it passes three checks that need none of the month's labels.

    They compare it with the anchor: the model as it was when it last learnt from real labels. Comparing
    with the month before would let small harms add up. `conf/method/morph.yaml` describes each field.
    """

    malware_threshold: Share = 0.9
    paired_rows: Count | None = 4096
    held_back: Annotated[float, Range(0, 0.5)] = 0.1
    most_false_positives: Share = 0.01
    most_false_negatives: Share = 0.05
    regained: Share = 0.5
    overshoot: Annotated[float, Range(1)] = 1.5
    most_moved: NonNegative = 0.25
    halvings: Annotated[int, Range(0, 20)] = 2

    def begin(self, rng: np.random.Generator) -> None:
        """Hold rows back from pseudo-label updates, each with its duplicates."""
        first, vector = distinct(self.initial.features)
        held = rng.permutation(len(first))[: min(_MOST_HELD_BACK, int(self.held_back * len(first)))]
        self.memory |= {"held": first[held], "replayable": np.flatnonzero(~np.isin(vector, held))}
        self.memory["shares"] = np.zeros(0)
        self._set_anchor()

    def replayable(self) -> np.ndarray:
        return self.memory["replayable"]

    def learn(self, rng: np.random.Generator) -> None:
        super().learn(rng)
        self._set_anchor()

    def self_train(self, month: Month, logits: np.ndarray) -> Update:
        before = self.arrays
        self.arrays = anchor = {name: self.memory[f"anchor/{name}"] for name in before}
        anchored = (self.logits(month.features) > 0).mean()
        allowed, flagged = self._allowance(anchored), logits > 0
        if flagged.mean() > anchored + self.overshoot * allowed:
            self.arrays = _between(anchor, before, 1 / 2)
            return Update(note=f"earlier updates halved: {_too_many(flagged, anchored, allowed)}")
        self.arrays = before
        update = super().self_train(month, logits)
        if not update.pseudo_labels or not (
            harm := self._harm(flagged, self.logits(month.features), anchored, allowed)
        ):
            return update
        whole = self.arrays
        for part in (2**halving for halving in range(1, self.halvings + 1)):
            self.arrays = _between(before, whole, 1 / part)
            if not self._harm(flagged, self.logits(month.features), anchored, allowed):
                return Update(update.pseudo_labels, f"cut to 1/{part}: in full {harm}")
        self.arrays = before
        return Update(note=f"undone: {harm}")

    def _allowance(self, anchored: float) -> float:
        """The share of rows that may be flagged beyond the anchor's share: a part of what the anchor has lost.

        The loss is averaged over the last months, or updates would pile up in those with little malware.
        """
        shares = self.memory["shares"] = np.append(self.memory["shares"], anchored)
        usual = min(self.initial.labels.mean(), _MOST_UNSEEN * shares.max())
        return float(self.regained * max(0, usual - shares[-_RECENT_MONTHS:].mean()))

    def _harm(self, before: np.ndarray, logits: np.ndarray, anchored: float, allowed: float) -> str:
        """Why an update must go, or "". `before` is the month's verdicts without it, and `logits` its own."""
        if not np.isfinite(logits).all():
            return "training diverged"
        limits = {"benign": self.most_false_positives, "malware": self.most_false_negatives}
        for (name, limit), now, then in zip(limits.items(), self._errors(), self.memory["errors"], strict=True):
            if now > then + limit:
                return f"it is wrong on {now:.1%} of the held-back {name} rows, and the anchor on {then:.1%}"
        if (after := logits > 0).mean() > anchored + allowed:
            return _too_many(after, anchored, allowed)
        if (moved := (after != before).sum()) > self.most_moved * before.sum():
            return f"it changes {moved} verdicts in a month with {before.sum()} flagged rows"
        return ""

    def _errors(self) -> np.ndarray:
        """The share of held-back benign rows that the model gets wrong, and of malware rows."""
        held = self.initial[self.memory["held"]]
        wrong = (self.logits(held.features) > 0) != held.labels
        return np.bincount(held.labels, wrong, 2) / np.bincount(held.labels, minlength=2).clip(1)

    def _set_anchor(self) -> None:
        self.memory |= {f"anchor/{name}": array for name, array in self.arrays.items()}
        self.memory["errors"] = self._errors()


def _between(start: Arrays, end: Arrays, part: float) -> Arrays:
    return {name: np.asarray(first + part * (end[name] - first)) for name, first in start.items()}


def _too_many(flagged: np.ndarray, anchored: float, allowed: float) -> str:
    limit = anchored + allowed
    return f"it flags {flagged.mean():.1%} of the month, the anchor {anchored:.1%}, and the limit is {limit:.1%}"
