"""The initial rows that scout keeps: those that shape the boundary, a sample of the others, and some for checks."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from datamodules.samples import row_blocks
from lightning_modules.drift.scout.answers import PRIOR_SHARE
from lightning_modules.drift.scout.committee import fit_trees, vectors_of

_FOLDS, _SUREST = 3, 0.003
_CHECKED_SHARE, MOST_CHECKED = 0.1, 4096
_LEAST_KEPT, _MOST_KEPT = 4096, 32_768


@dataclass(frozen=True)
class Coreset:
    """Distinct scaled rows with their log-odds of malware, and the trusted rows that only check an update."""

    features: np.ndarray
    keys: np.ndarray
    odds: np.ndarray
    check_features: np.ndarray
    check_labels: np.ndarray


def choose_coreset(
    features: np.ndarray, labels: np.ndarray, rng: np.random.Generator, trusted: np.ndarray | None = None
) -> tuple[Coreset, np.ndarray]:
    """The core of these rows, and each one's chance of malware under trees that have not seen it.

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
    odds = PRIOR_SHARE * expected - logit(error) * np.bincount(vector, 2 * labels - 1).clip(-2, 2)
    odds[corrected] = np.sign(corrections[corrected]) * -logit(_SUREST)
    believed, sizes = (odds > 0).astype(int), np.bincount(given, minlength=2)

    checked = np.zeros(len(keys), bool)
    for rows in (np.flatnonzero((believed == label) & ~corrected) for label in (0, 1)):
        checked[rng.permutation(rows)[: int(len(rows) * min(_CHECKED_SHARE, MOST_CHECKED / len(keys)))]] = True
    need = (expit(expected * (1 - 2 * believed)) * np.tanh(odds / 2) ** 2) ** 0.75 / (1 + sizes[believed]) ** 0.3
    draws = np.flatnonzero(~checked)[np.argsort((rng.exponential(size=len(keys)) / (need + 1e-12))[~checked])]
    kept = np.union1d(draws[: np.clip(len(keys) // 4, _LEAST_KEPT, _MOST_KEPT)], np.flatnonzero(corrected))
    core = Coreset(features[first[kept]], keys[kept], odds[kept], features[first[checked]], believed[checked])
    return core, probabilities[vector]


def _out_of_fold(features: np.ndarray, rows: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    fold, probabilities = rng.permutation(len(rows)) % _FOLDS, np.full(len(rows), 0.5)
    for number in range(min(_FOLDS, len(rows)) if len(rows) > 1 else 0):
        fitted, scored = rng.permutation(np.flatnonzero(fold != number))[:_MOST_KEPT], np.flatnonzero(fold == number)
        watched = features[rows[scored[:MOST_CHECKED]]], labels[scored[:MOST_CHECKED]]  # Else they learn wrong labels.
        trees = fit_trees(features[rows[fitted]], labels[fitted], None, int(rng.integers(2**31)), watched)
        for block in row_blocks(features[: len(scored)]):
            probabilities[scored[block]] = trees.predict(features[rows[scored[block]]].astype(np.float32, copy=False))
    return probabilities


def _error_rate(probabilities: np.ndarray, given: np.ndarray) -> float:
    """The share of labels that contradict the surer half of the verdicts of each kind."""
    sides = [(probabilities[side], given[side]) for side in (probabilities <= 0.5, probabilities > 0.5) if side.any()]
    wrong = np.concatenate([(own != (p > 0.5))[abs(p - 0.5) >= np.median(abs(p - 0.5))] for p, own in sides])
    return float(np.clip(wrong.mean(), 0.001, 0.4))
