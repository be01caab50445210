"""DroidEvolver's pool of five linear online learners, with the rules and defaults of the LIBOL library.

Labels are -1 and 1, and there is no bias. A pool is `vectors`, whose lines are the five learners' weights,
AROW's variances and Ada-FOBOS's squared gradients; and `counts`, the rows that each learner has been given.
RDA's line is its sum of gradients, which its count divides.
"""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numba
import numpy as np

from lightning_modules.saved.fit_result import FitResult

PA, OGD, AROW, RDA, FOBOS, VARIANCES, SQUARES = range(7)
LEARNERS = 5
compiled: Callable[..., Any] = numba.njit(cache=True, nogil=True)


class Pool:
    """The first model of `droidevolver` and `droidevolver_pp`."""

    provides = "pool"

    def fit(
        self, features: np.ndarray, given: np.ndarray, classes: int, seed: int, trusted: np.ndarray | None = None
    ) -> FitResult:
        """One pass in random order. Until it has a buffer, the pool predicts by the sum of its scores."""
        start, arrays = time.perf_counter(), empty_pool(features.shape[1])
        order = np.random.default_rng(seed).permutation(len(given))
        _one_pass(arrays["vectors"], arrays["counts"], features, 2 * given - 1, order)
        return FitResult(
            "pool", {}, arrays, probabilities(arrays, features), {"train_seconds": time.perf_counter() - start}
        )


def empty_pool(width: int) -> dict[str, np.ndarray]:
    """`buffer` is learners x recent scores. `rule` is the lowest and highest rank that is young, and 1 to vote."""
    vectors = np.zeros((7, width))
    vectors[VARIANCES] = 1
    judging = {"buffer": np.zeros((LEARNERS, 0)), "rule": np.array([0.0, 1, 0])}
    return {"classes": np.arange(2), "vectors": vectors, "counts": np.zeros(LEARNERS)} | judging


def scores(arrays: Mapping[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    """Rows x learners. Positive means malware."""
    if arrays["vectors"].shape != (7, features.shape[1]) or len(arrays["counts"]) != LEARNERS:
        raise ValueError("The model's pool is damaged.")
    return _scores(arrays["vectors"], arrays["counts"], features)


def probabilities(arrays: Mapping[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    """Rows x 2, with the pool and its buffer frozen."""
    malware = _judge_all(scores(arrays, features), arrays["buffer"].reshape(LEARNERS, -1), arrays["rule"].reshape(3))
    return np.stack([1 - malware, malware], 1)


@compiled
def score_row(vectors: np.ndarray, counts: np.ndarray, row: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The five scores of a row whose non-zero columns are `used`."""
    row_scores = np.zeros(LEARNERS)
    for column in used:
        for learner in range(LEARNERS):
            row_scores[learner] += vectors[learner, column] * row[column]
    row_scores[RDA] /= max(1, counts[RDA])
    return row_scores


@compiled
def step(
    vectors: np.ndarray, counts: np.ndarray, learner: int, row: np.ndarray, used: np.ndarray, label: int, score: float
) -> np.ndarray:
    """Give one learner a row that it has scored. Returns what is added to its line at `used`, if anything."""
    counts[learner] += 1
    hinge, x = 1 - label * score, row[used].astype(np.float64)
    if hinge <= 0 or not len(used):
        return x[:0]
    if learner == PA:
        change = min(1, hinge / (x * x).sum()) * x
    elif learner == OGD:
        change = x / np.sqrt(counts[learner])
    elif learner == AROW:
        variances = vectors[VARIANCES][used]
        change = hinge * variances * x / ((variances * x * x).sum() + 1)
        vectors[VARIANCES][used] = variances / (1 + variances * x * x)
    elif learner == RDA:
        change = x
    else:
        vectors[SQUARES][used] += x * x
        change = x / (10 + np.sqrt(vectors[SQUARES][used]))
    vectors[learner][used] += label * change
    return label * change


@compiled
def judge(row_scores: np.ndarray, buffer: np.ndarray, rule: np.ndarray, absent: int) -> tuple[float, np.ndarray]:
    """The probability of malware, and which learners are young. `absent` is 1 if the row is not in the buffer.

    A learner's rank is the share of its buffered scores on the same side that are no larger in size. The
    young ones decide, or else all: by the sum of their scores, or by a vote whose ties go to the aged.
    """
    young, votes = np.empty(LEARNERS, np.bool_), rule[2] > 0
    for learner in range(LEARNERS):
        score, past, side, smaller = row_scores[learner], buffer[learner], absent, absent
        for i in range(len(past)):
            same = (past[i] > 0) == (score > 0)
            side += same
            smaller += same & (abs(past[i]) <= abs(score))
        rank = smaller / side
        young[learner] = rank > rule[0] if votes else rule[0] <= rank <= rule[1]
    if not votes:
        return 0.5 + 0.5 * np.tanh((row_scores[young] if young.any() else row_scores).sum() / 2), young
    tie = 2 * (row_scores[young] > 0).sum() == young.sum()
    return (row_scores[~young if tie else young] > 0).mean(), young


@compiled
def _one_pass(vectors: np.ndarray, counts: np.ndarray, rows: np.ndarray, labels: np.ndarray, order: np.ndarray) -> None:
    for i in order:
        used = np.flatnonzero(rows[i])
        row_scores = score_row(vectors, counts, rows[i], used)
        for learner in range(LEARNERS):
            step(vectors, counts, learner, rows[i], used, labels[i], row_scores[learner])


@compiled
def _scores(vectors: np.ndarray, counts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    row_scores = np.empty((len(rows), LEARNERS))
    for i in range(len(rows)):
        row_scores[i] = score_row(vectors, counts, rows[i], np.flatnonzero(rows[i]))
    return row_scores


@compiled
def _judge_all(row_scores: np.ndarray, buffer: np.ndarray, rule: np.ndarray) -> np.ndarray:
    return np.array([judge(row_scores[i], buffer, rule, 1)[0] for i in range(len(row_scores))])
