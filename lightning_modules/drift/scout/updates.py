"""Fitting scout's committee."""

import numpy as np

from lightning_modules.drift.scout.answers import LabelPosteriors
from lightning_modules.drift.scout.committee import Committee
from lightning_modules.drift.scout.coreset import Coreset

USUAL_DRIFT = 0.05
_ANSWER_WEIGHT, _COPIES_POWER = 3, 0.3


def fit_committee(coreset: Coreset, posteriors: LabelPosteriors | None, seed: int) -> Committee:
    """Train on the coreset and the answers, each by how sure it is.

    Only reliable answers settle their own vector, and count for more where it had many copies. The array `usual`
    is the uncertainty that `USUAL_DRIFT` of the trusted rows exceed.
    """
    features, logits, weights = coreset.features, coreset.logits, np.ones(len(coreset.logits))
    if posteriors:
        unanswered = ~np.isin(coreset.keys, posteriors.keys)
        features = np.concatenate([features[unanswered], posteriors.features])
        logits = np.r_[logits[unanswered], posteriors.logits]
        of_answers = _ANSWER_WEIGHT * posteriors.copies ** (_COPIES_POWER * posteriors.are_reliable)
        weights = np.r_[weights[unanswered], of_answers]
    weights = weights * np.tanh(logits / 2) ** 2 + 1e-6
    model = Committee.fit(features, logits > 0, weights, (seed + len(logits)) % 2**31)
    if posteriors and posteriors.are_reliable:
        model.arrays |= {"answered": posteriors.keys, "beliefs": posteriors.logits}
    views = model.views(coreset.check_features)
    usual = np.quantile(views.uncertainty, [1 - USUAL_DRIFT]) if len(views.uncertainty) else np.zeros(1)
    model.arrays["usual"], model.trusted_logits = usual, views.logits
    return model
