"""Thresholds for a stated rate of false positives, fixed on earlier months without their hidden labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from lightning_modules.drift.scout.answers import LabelPosteriors
from lightning_modules.drift.scout.committee import Committee
from lightning_modules.drift.scout.coreset import Coreset

RATES = {"0.1%": 0.001, "1%": 0.01}
_LEAST_MONTHS, _LEAST_ROWS = 3, 3000


@dataclass(frozen=True)
class Scored:
    """A month's distinct vectors, with the log-odds that they had before anything was learnt from it."""

    keys: np.ndarray
    copies: np.ndarray
    odds: np.ndarray

    def benign(self, beliefs: LabelPosteriors) -> np.ndarray:
        """How many of each vector's copies are expected to be benign, given the answers so far."""
        return self.copies * expit(-beliefs.in_place_of(self.odds, self.keys))


def recent(latest_first: Iterable[Scored]) -> list[Scored]:
    """The last three months, and more while they have few rows. The result has the latest first too."""
    months: list[Scored] = []
    for month in latest_first:
        months.append(month)
        if _is_enough(months):
            break
    return months


def thresholds(past: Sequence[Scored], beliefs: LabelPosteriors, model: Committee, core: Coreset) -> dict[str, float]:
    """For each of `RATES`, the chance of malware that this share of the benign rows in the `recent` months lay above.

    The trusted rows count as the month before the first. A rate that is under one of these rows gets no threshold.
    """
    months = [(month.odds, month.benign(beliefs)) for month in past]
    months += [(model.arrays["check_odds"], 1.0 - core.check_labels)] * (not _is_enough(past))
    odds, benign = map(np.concatenate, zip(*months, strict=True))
    return {
        name: float(np.float32(expit(np.quantile(odds, 1 - rate, weights=benign, method="inverted_cdf"))))
        for name, rate in RATES.items()
        if rate * benign.sum() >= 1
    }


def _is_enough(months: Sequence[Scored]) -> bool:
    return len(months) >= _LEAST_MONTHS and sum(month.copies.sum() for month in months) >= _LEAST_ROWS
