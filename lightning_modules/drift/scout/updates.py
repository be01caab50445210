"""Fitting scout's committee."""

import time

import numpy as np

from lightning_modules.drift.scout.answers import LabelPosteriors
from lightning_modules.drift.scout.committee import Committee, keys_of
from lightning_modules.drift.scout.coreset import Coreset, choose_coreset
from lightning_modules.saved.fit_result import FitResult

USUAL_DRIFT = 0.05
_ANSWER_WEIGHT, _COPIES_POWER = 3, 0.3


class FirstCommittee:
    """The first model of `scout`. Its arrays carry the first memory, which `Scout.begin` takes out."""

    provides = "committee"

    def fit(
        self, features: np.ndarray, given: np.ndarray, classes: int, seed: int, trusted: np.ndarray | None = None
    ) -> FitResult:
        start, rng = time.perf_counter(), np.random.default_rng(seed)
        core, probabilities = choose_coreset(features, given, rng, trusted)
        arrays = fit_committee(core, None, seed).arrays | {
            f"memory/{k}": v for k, v in first_memory(core, seed).items()
        }
        opinion = np.stack([1 - probabilities, probabilities], 1).astype(np.float32)
        return FitResult("committee", {}, arrays, opinion, {"train_seconds": time.perf_counter() - start})


def first_memory(core: Coreset, seed: int) -> dict[str, np.ndarray]:
    """See `Scout`."""
    unanswered = {"seed": np.array([seed]), "priors": np.empty(0), "copies": np.empty(0, int)}
    return {f"core/{name}": own for name, own in vars(core).items()} | unanswered


def fit_committee(core: Coreset, beliefs: LabelPosteriors | None, seed: int) -> Committee:
    """Train on the core and the answers, each by how sure it is, and note how the trusted rows fare.

    `check_odds` are their log-odds, and `usual` the doubt that `USUAL_DRIFT` of them exceed. Only reliable answers
    settle their own vector, and count for more where it had many copies.
    """
    features, odds, weights = core.features, core.odds, np.ones(len(core.odds))
    if beliefs:
        own = ~np.isin(core.keys, beliefs.keys)
        features, odds = np.concatenate([features[own], beliefs.features]), np.r_[odds[own], beliefs.odds]
        weights = np.r_[weights[own], _ANSWER_WEIGHT * beliefs.copies ** (_COPIES_POWER * beliefs.are_reliable)]
    model = Committee.fit(features, odds > 0, weights * np.tanh(odds / 2) ** 2 + 1e-6, (seed + len(odds)) % 2**31)
    if beliefs and beliefs.are_reliable:
        model.arrays |= {"answered": beliefs.keys, "beliefs": beliefs.odds}
    views = model.views(core.check_features, keys_of(core.check_features))
    usual = np.quantile(views.doubts, [1 - USUAL_DRIFT]) if len(views.doubts) else np.zeros(1)
    model.arrays |= {"check_odds": views.odds, "usual": usual}
    return model
