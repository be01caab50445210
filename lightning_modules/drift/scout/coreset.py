"""The initial rows that scout keeps: those that shape the boundary, a sample of the others, and some for checks."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from datamodules.samples import row_blocks
from lightning_modules.classical.folds import out_of_fold
from lightning_modules.drift.scout.answers import PRIOR_SHARE
from lightning_modules.drift.scout.committee import Committee, fit_trees, vectors_of

_FOLDS, _SUREST = 3, 0.003
_CHECKED_SHARE, MOST_CHECKED = 0.1, 4096
_LEAST_KEPT, _MOST_KEPT = 4096, 32_768


@dataclass(frozen=True)
class Coreset:
    """Distinct scaled rows with their logits of malware, and the trusted rows that only check an update."""

    features: np.ndarray
    keys: np.ndarray
    logits: np.ndarray
    check_features: np.ndarray
    check_labels: np.ndarray

    def logits_under(self, model: Committee) -> np.ndarray:
        """Those of the trusted rows. A model scores them once."""
        if model.trusted_logits is None:
            model.trusted_logits = model.views(self.check_features).logits
        return model.trusted_logits


def choose_coreset(
    features: np.ndarray, labels: np.ndarray, rng: np.random.Generator, trusted: np.ndarray | None = None
) -> tuple[Coreset, np.ndarray]:
    """The coreset of these rows, and each one's probability of malware under trees that have not seen it.

    `trusted` flags the rows that an analyst has corrected. They are all kept, and their copies take their label.
    """
    keys, first, vector = vectors_of(features)
    corrections = np.bincount(vector, (2 * labels - 1) * (False if trusted is None else trusted))
    corrected = corrections != 0
    given = np.where(corrected, corrections > 0, np.bincount(vector, labels) > np.bincount(vector) / 2)
    probabilities = _out_of_fold(features, first, given, rng)
    error = _error_rate(probabilities, given)
    expected = logit(((probabilities - error) / (1 - 2 * error)).clip(_SUREST, 1 - _SUREST))
    # With few wrong labels a surprising row is a lesson. With many, it is most likely one of them.
    logits = PRIOR_SHARE * expected - logit(error) * np.bincount(vector, 2 * labels - 1).clip(-2, 2)
    logits[corrected] = np.sign(corrections[corrected]) * -logit(_SUREST)
    likelier, sizes = (logits > 0).astype(int), np.bincount(given, minlength=2)

    checked = np.zeros(len(keys), bool)
    for rows in (np.flatnonzero((likelier == label) & ~corrected) for label in (0, 1)):
        checked[rng.permutation(rows)[: int(len(rows) * min(_CHECKED_SHARE, MOST_CHECKED / len(keys)))]] = True
    need = (expit(expected * (1 - 2 * likelier)) * np.tanh(logits / 2) ** 2) ** 0.75 / (1 + sizes[likelier]) ** 0.3
    draws = np.flatnonzero(~checked)[np.argsort((rng.exponential(size=len(keys)) / (need + 1e-12))[~checked])]
    kept = np.union1d(draws[: np.clip(len(keys) // 4, _LEAST_KEPT, _MOST_KEPT)], np.flatnonzero(corrected))
    trusted_rows = features[first[checked]], likelier[checked]
    return Coreset(features[first[kept]], keys[kept], logits[kept], *trusted_rows), probabilities[vector]


def _out_of_fold(features: np.ndarray, rows: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    def score(fitted: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        fitted, first = rng.permutation(fitted)[:_MOST_KEPT], held_out[:MOST_CHECKED]
        watched = features[rows[first]], labels[first]  # Else the trees learn wrong labels.
        trees = fit_trees(features[rows[fitted]], labels[fitted], None, int(rng.integers(2**31)), watched)
        blocks = (features[rows[held_out[block]]] for block in row_blocks(features[: len(held_out)]))
        return np.concatenate([trees.predict(block.astype(np.float32, copy=False)) for block in blocks])

    return out_of_fold(rng.permutation(len(rows)) % _FOLDS, score) if len(rows) > 1 else np.full(1, 0.5)


def _error_rate(probabilities: np.ndarray, given: np.ndarray) -> float:
    """The share of labels that contradict the surer half of the verdicts of each kind."""
    sides = [(probabilities[side], given[side]) for side in (probabilities <= 0.5, probabilities > 0.5) if side.any()]
    wrong = np.concatenate([(labels != (p > 0.5))[abs(p - 0.5) >= np.median(abs(p - 0.5))] for p, labels in sides])
    return float(np.clip(wrong.mean(), 0.001, 0.4))
