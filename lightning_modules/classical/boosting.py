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
        """A stage that passes the bound is clipped and ends the fit. A warm start goes on from the clipped trees."""
        was_clipped, warm_start = False, self.get_params()["warm_start"]

        def clip(stage: int, *_: Any) -> bool:
            nonlocal was_clipped
            steps = [tree.tree_.value for tree in self.estimators_[stage]]
            was_clipped = any(abs(values).max() > MOST_STEP for values in steps)
            for values in steps:
                values.clip(-MOST_STEP, MOST_STEP, out=values)
            return was_clipped

        super().fit(X, y, sample_weight, monitor=clip)
        while was_clipped and self.n_estimators_ < self.n_estimators:
            self.set_params(warm_start=True)
            super().fit(X, y, sample_weight, monitor=clip)
        return self.set_params(warm_start=warm_start)
