"""Thresholds for a stated rate of false positives, fixed on earlier months without their hidden labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from lightning_modules.classical.committee import Committee
from lightning_modules.drift.scouting.answers import Beliefs
from lightning_modules.drift.scouting.core import Core

RATES = {"0.1%": 0.001, "1%": 0.01}
RECENT_MONTHS = 3


@dataclass(frozen=True)
class Scored:
    """A month's distinct vectors, with the log-odds that they had before anything was learnt from it."""

    keys: np.ndarray
    copies: np.ndarray
    odds: np.ndarray

    def benign(self, beliefs: Beliefs) -> np.ndarray:
        """How many of each vector's copies are expected to be benign, given the answers so far."""
        return self.copies * expit(-beliefs.in_place_of(self.odds, self.keys))


def thresholds(past: Sequence[Scored], beliefs: Beliefs, model: Committee, core: Core) -> dict[str, float]:
    """For each of `RATES`, the chance of malware that this share of the last months' benign rows lay above.

    The trusted rows count as the month before the first.
    """
    months = [(model.arrays["check_odds"], 1.0 - core.check_labels), *((m.odds, m.benign(beliefs)) for m in past)]
    odds, benign = map(np.concatenate, zip(*months[-RECENT_MONTHS:], strict=True))
    if not benign.sum():
        return {}
    found = np.quantile(odds, [1 - rate for rate in RATES.values()], weights=benign, method="inverted_cdf")
    return dict(zip(RATES, expit(found).astype(np.float32).tolist(), strict=True))
