"""A classical model, which learns by being fitted again."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from datamodules.oracle import Labelled
from lightning_modules.classical.predictors import restore
from lightning_modules.drift.static import Arrays


@dataclass
class Refitted:
    """A `Detector` over the plain arrays that `learner` fits."""

    learner: Any
    classes: int
    kind: str
    arrays: Arrays

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return restore(self.kind, self.arrays, self.classes)(features)

    def refit(self, rows: Labelled, rng: np.random.Generator) -> None:
        """Fit from the start on these rows."""
        self.kind, self.arrays = self.learner.refit(rows.features, rows.labels, self.classes, int(rng.integers(2**31)))
