"""MORPH with a check on each update, so that it does not poison itself."""

from dataclasses import dataclass

import numpy as np

from datamodules.duplicates import distinct
from datamodules.errors import check_number, check_whole
from datamodules.oracle import Month
from lightning_modules.drift.morph import Morph
from lightning_modules.drift.static import Update

_MOST_HELD_BACK = 4096
# Where training rows were balanced and live ones are not, their share of malware says nothing.
_MOST_UNSEEN = 1.5


@dataclass(kw_only=True)
class GuardedMorph(Morph):
    """An update is cut back, or undone, until it passes three checks that need none of the month's labels.

    They compare it with the anchor: the model as it was when it last learnt from real labels. Comparing
    with the month before would let small harms add up. `conf/method/morph.yaml` describes each field.
    """

    held_back: float
    most_false_positives: float
    most_false_negatives: float
    regained: float
    most_moved: float
    halvings: int

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("method.held_back", self.held_back, 0, 0.5)
        for key in ("most_false_positives", "most_false_negatives", "regained"):
            check_number(f"method.{key}", getattr(self, key), 0, 1)
        check_number("method.most_moved", self.most_moved, 0)
        check_whole("method.halvings", self.halvings, 0, 20)

    def begin(self, rng: np.random.Generator) -> None:
        """Hold rows back from pseudo-label updates, each with its duplicates."""
        first, vector = distinct(self.initial.features)
        held = rng.permutation(len(first))[: min(_MOST_HELD_BACK, int(self.held_back * len(first)))]
        self.memory |= {"held": first[held], "replayable": np.flatnonzero(~np.isin(vector, held))}
        self.memory["highest_share"] = np.zeros(1)
        self._set_anchor()

    def replayable(self) -> np.ndarray:
        return self.memory["replayable"]

    def learn(self, rng: np.random.Generator) -> None:
        super().learn(rng)
        self._set_anchor()

    def self_train(self, month: Month, odds: np.ndarray) -> Update:
        before = self.model.arrays
        self.model.arrays = {name: self.memory[f"anchor/{name}"] for name in before}
        anchored = (self.odds(month.features) > 0).mean()
        self.memory["highest_share"] = self.memory["highest_share"].clip(anchored)
        self.model.arrays = before
        update = super().self_train(month, odds)
        if not update.pseudo_labels or not (harm := self._harm(odds > 0, self.odds(month.features), anchored)):
            return update
        whole = self.model.arrays
        for part in (2**halving for halving in range(1, self.halvings + 1)):
            self.model.arrays = {name: np.asarray(old + (whole[name] - old) / part) for name, old in before.items()}
            if not self._harm(odds > 0, self.odds(month.features), anchored):
                return Update(update.pseudo_labels, f"cut to 1/{part}: in full {harm}")
        self.model.arrays = before
        return Update(note=f"undone: {harm}")

    def _harm(self, before: np.ndarray, odds: np.ndarray, anchored: float) -> str:
        """Why the update must go, or "". `before` is the month's verdicts without it, `anchored` the anchor's share."""
        if not np.isfinite(odds).all():
            return "training diverged"
        limits = {"benign": self.most_false_positives, "malware": self.most_false_negatives}
        for (name, limit), now, then in zip(limits.items(), self._errors(), self.memory["errors"], strict=True):
            if now > then + limit:
                return f"it is wrong on {now:.1%} of the held-back {name} rows, and the anchor on {then:.1%}"
        after, usual = odds > 0, min(self.initial.labels.mean(), _MOST_UNSEEN * self.memory["highest_share"][0])
        if after.mean() > (most := max(before.mean(), anchored + self.regained * max(0, usual - anchored))):
            return f"it flags {after.mean():.1%} of the month, the anchor {anchored:.1%}, and the limit is {most:.1%}"
        if (moved := (after != before).sum()) > self.most_moved * before.sum():
            return f"it changes {moved} verdicts in a month with {before.sum()} flagged rows"
        return ""

    def _errors(self) -> np.ndarray:
        """The share of held-back benign rows that the model gets wrong, and of malware rows."""
        held = self.initial[self.memory["held"]]
        wrong = (self.odds(held.features) > 0) != held.labels
        return np.bincount(held.labels, wrong, 2) / np.bincount(held.labels, minlength=2).clip(1)

    def _set_anchor(self) -> None:
        self.memory |= {f"anchor/{name}": array for name, array in self.model.arrays.items()}
        self.memory["errors"] = self._errors()
