"""Analysts' answers, and the label posteriors that follow from them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from datamodules.quality.duplicates import replaced
from lightning_modules.drift.scout.committee import vectors_of

_RELIABLE, _MOST_PRIOR = 0.05, 2.8  # While fewer answers than that are wrong, one outweighs this logit.
PRIOR_SHARE, _IMAGINED_REPEATS = 0.7, 20
SURE = 2  # A prior beyond this logit is seldom wrong.


@dataclass(frozen=True)
class LabelPosteriors:
    """Each answered vector, in the order of `keys`. `error` is the estimated share of wrong answers."""

    keys: np.ndarray
    features: np.ndarray
    logits: np.ndarray
    copies: np.ndarray
    error: float

    @property
    def are_reliable(self) -> bool:
        return self.error < _RELIABLE

    def in_place_of(self, logits: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """These vectors' logits, with the label posterior for each that is answered."""
        return replaced(logits, keys, self.keys, self.logits)


@dataclass(frozen=True)
class Answers:
    """One entry for each answered sample, the earliest first.

    Attributes:
        priors: The logit of malware that its row had when it was scored.
        copies: How many rows of its month had the same vector.
    """

    features: np.ndarray
    labels: np.ndarray
    priors: np.ndarray
    copies: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "Answers":
        return Answers(*(array[rows] for array in vars(self).values()))

    def __add__(self, other: "Answers") -> "Answers":
        return Answers(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def posteriors(self) -> LabelPosteriors:
        """Bayes' rule on each vector's first prior and all its answers. Repeats that disagree give the error rate."""
        keys, first, vector = vectors_of(self.features)
        counts, votes = np.bincount(vector), np.bincount(vector, 2 * self.labels - 1)
        disputed, repeats = (abs(votes) < counts).sum(), len(vector) - len(keys)
        error = min(0.3, (disputed + 0.5) / (repeats + _IMAGINED_REPEATS) / 2)
        logits = (PRIOR_SHARE * self.priors[first]).clip(-_MOST_PRIOR, _MOST_PRIOR) - logit(error) * votes
        return LabelPosteriors(keys, self.features[first], logits, self.copies[first], float(error))
