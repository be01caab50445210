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
    """A month's distinct vectors, with the logits that they had before anything was learnt from it."""

    keys: np.ndarray
    copies: np.ndarray
    logits: np.ndarray

    def benign(self, posteriors: LabelPosteriors) -> np.ndarray:
        """How many of each vector's copies are expected to be benign, given the answers so far."""
        return self.copies * expit(-posteriors.in_place_of(self.logits, self.keys))


def recent(latest_first: Iterable[Scored]) -> list[Scored]:
    """The last three months, and more while they have few rows. The result has the latest first too."""
    months: list[Scored] = []
    for month in latest_first:
        months.append(month)
        if _is_enough(months):
            break
    return months


def thresholds(
    past: Sequence[Scored], posteriors: LabelPosteriors, model: Committee, coreset: Coreset
) -> dict[str, float]:
    """For each of `RATES`, the probability of malware that this share of the `recent` months' benign rows lay above.

    The trusted rows count as the month before the first. A rate of 0.1% needs 1,000 benign rows, or gets no threshold.
    """
    months = [(month.logits, month.benign(posteriors)) for month in past]
    if not _is_enough(past):
        months.append((coreset.logits_under(model), 1.0 - coreset.check_labels))
    logits, benign = map(np.concatenate, zip(*months, strict=True))
    return {
        name: float(np.float32(expit(np.quantile(logits, 1 - rate, weights=benign, method="inverted_cdf"))))
        for name, rate in RATES.items()
        if rate * benign.sum() >= 1
    }


def _is_enough(months: Sequence[Scored]) -> bool:
    return len(months) >= _LEAST_MONTHS and sum(month.copies.sum() for month in months) >= _LEAST_ROWS
