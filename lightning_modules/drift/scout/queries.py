"""Scoring a month, and choosing the rows to query."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from datamodules.quality.duplicates import replaced
from lightning_modules.drift.scout import similarity
from lightning_modules.drift.scout.answers import SURE, LabelPosteriors
from lightning_modules.drift.scout.committee import Committee, as_probabilities, vectors_of

_SHARPNESS, _MOST_CONTROLS, _QUERIES_PER_CONTROL = 4, 3, 8
_LEAST_COMPARED, _MOST_COMPARED = 600, 2048


@dataclass(frozen=True)
class Review:
    """A month under one model. `vector` has an entry for each row, and the other arrays for each distinct vector.

    Attributes:
        logits, priors, uncertainty: Those of `Views`.
        drift: The share of vectors that are more uncertain than all but `USUAL_DRIFT` of the trusted rows.
    """

    vector: np.ndarray
    keys: np.ndarray
    features: np.ndarray
    copies: np.ndarray
    logits: np.ndarray
    priors: np.ndarray
    uncertainty: np.ndarray
    drift: float

    @classmethod
    def of(cls, model: Committee, features: np.ndarray) -> "Review":
        keys, first, vector = vectors_of(features)
        views = model.views(features := features[first], keys)
        drift = float((views.uncertainty > model.arrays["usual"]).mean())
        return cls(vector, keys, features, np.bincount(vector), views.logits, views.priors, views.uncertainty, drift)

    def probabilities(self) -> np.ndarray:
        """Rows x 2."""
        return as_probabilities(self.logits[self.vector])


def choose(model: Committee, review: Review, posteriors: LabelPosteriors, rows: np.ndarray, budget: int) -> np.ndarray:
    """Up to `budget` of these rows, the most wanted first. Of a vector's copies the earliest is taken.

    A vector's acquisition score is the number of wrong verdicts that it is expected to cause, alone and with similar
    vectors. Once it is chosen their scores fall, to the share that a wrong answer would leave.
    """
    uncertainty = replaced(review.uncertainty, review.keys, posteriors.keys, expit(-abs(posteriors.logits)))
    rows = rows[np.argsort(review.vector[rows], kind="stable")]
    vectors, starts, left = np.unique(review.vector[rows], return_index=True, return_counts=True)
    acquisition = (uncertainty * review.copies)[vectors]
    ranked = np.argsort(-acquisition, kind="stable")
    compared, others = np.split(ranked, [np.clip(3 * budget, _LEAST_COMPARED, _MOST_COMPARED)])
    similarities = similarity.among(model.cuts(review.features[vectors[compared]])) ** _SHARPNESS
    scores, kept = acquisition[compared].astype(np.float32), min(0.6, 3 * posteriors.error)
    taken, chosen = np.zeros(len(vectors), int), []
    for _ in range(min(budget, len(compared))):
        # While answers seem reliable, no vector is paid for twice in a month.
        allowed = (taken == 0) | ((taken < left) & (not posteriors.are_reliable))
        best = np.where(allowed[compared], scores * np.einsum("ij,j", similarities, scores), -1).argmax()
        chosen.append(starts[compared[best]] + taken[compared[best]])
        taken[compared[best]] += 1
        scores *= 1 - (1 - kept) * similarities[best]
    queries = rows[np.r_[np.array(chosen, int), starts[others[:budget]]][:budget]]
    return _with_controls(queries, rows[starts], ranked, review, posteriors)


def _with_controls(
    queries: np.ndarray, rows: np.ndarray, ranked: np.ndarray, review: Review, posteriors: LabelPosteriors
) -> np.ndarray:
    """Swap the last queries for sure rows of a class that has too few, taking `rows` in the `ranked` order.

    Near the boundary any answer is plausible, so only these controls tell careless answers from careful ones.
    """
    priors, asked = review.priors[review.vector[rows]], review.vector[queries]
    wanted = min(_MOST_CONTROLS, len(queries) // _QUERIES_PER_CONTROL)
    taken = np.r_[review.keys[asked], posteriors.keys]
    controls, needed = [], np.zeros(len(queries), bool)
    for sign in (-1, 1):
        if (level := min(SURE, 0.8 * (sign * priors).max(initial=0))) > 0:
            needed[present := np.flatnonzero(sign * review.priors[asked] >= level)[:wanted]] = True
            sure = rows[ranked[(sign * priors >= level)[ranked]][: len(taken) + wanted]]
            controls += sure[~np.isin(review.keys[review.vector[sure]], taken)][: wanted - len(present)].tolist()
    return np.r_[np.delete(queries, np.flatnonzero(~needed)[::-1][: len(controls)]), np.array(controls, int)]
