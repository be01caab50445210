"""scikit-learn's gradient boosting, with a bound on each step."""

from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier

MOST_STEP = 10.0  # Before the learning rate.


class BoundedBoosting(GradientBoostingClassifier):
    """A leaf's Newton step is sum(y - p) / sum(p (1 - p)), which overflows in a rare class, where p is near 0.

    The library's histogram booster has a penalty against that, but is fifty times slower on wide 0/1 data.
    """

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> "BoundedBoosting":
        scores = np.empty(0)

        def bound(stage: int, _: Any, state: dict[str, Any]) -> None:
            """Clip the stage's leaves, and replace the running scores with those that follow from them."""
            nonlocal scores
            trees = [tree.tree_ for tree in self.estimators_[stage]]
            rows = state["X"] if state["X_csr"] is None else state["X_csr"]
            steps = np.stack([tree.value.ravel()[tree.apply(rows)] for tree in trees], 1)
            if not scores.size:  # Later steps can be too large to take back exactly.
                scores = state["raw_predictions"] - self.learning_rate * steps
            scores += self.learning_rate * steps.clip(-MOST_STEP, MOST_STEP)
            state["raw_predictions"][:] = scores
            for tree in trees:
                tree.value.clip(-MOST_STEP, MOST_STEP, out=tree.value)

        return super().fit(X, y, sample_weight, monitor=bound)
