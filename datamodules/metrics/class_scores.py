"""Precision, recall and F1 by class."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ClassScores:
    """Results by class. A ratio with no rows under it is 0."""

    rows: np.ndarray
    predictions: np.ndarray
    hits: np.ndarray

    @classmethod
    def count(cls, labels: np.ndarray, predicted: np.ndarray, classes: int) -> "ClassScores":
        return cls(*(np.bincount(part, minlength=classes) for part in (labels, predicted, labels[labels == predicted])))

    @property
    def recall(self) -> np.ndarray:
        return np.divide(self.hits, np.maximum(1, self.rows))

    @property
    def precision(self) -> np.ndarray:
        return np.divide(self.hits, np.maximum(1, self.predictions))

    @property
    def f1(self) -> np.ndarray:
        return np.divide(2 * self.hits, np.maximum(1, self.rows + self.predictions))

    def averages(self, among: np.ndarray) -> dict[str, float]:
        """Accuracy on the flagged classes' rows, and unweighted means over those classes.

        As in scikit-learn, the means leave out a class that is neither a label nor a prediction.
        """
        among = among & (self.rows + self.predictions > 0)
        if not self.rows[among].any():
            return {}
        means = {name: getattr(self, name)[among].mean() for name in ("precision", "recall", "f1")}
        return {"accuracy": self.hits[among].sum() / self.rows[among].sum(), **means}

    def summary(self, prefix: str) -> dict[str, float]:
        """Accuracy and the macro averages, by their names in `metrics.json`."""
        means = self.averages(np.ones(len(self.rows), bool))
        return {f"{prefix}/{'macro_' * (name != 'accuracy')}{name}": float(value) for name, value in means.items()}
