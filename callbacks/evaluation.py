"""Test metrics and the ranking of suspect labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datamodules.duplicates import unseen
from datamodules.splits import Splits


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


@dataclass(frozen=True)
class Evaluation:
    """A model's answers on the test rows (`chances`) and on the training rows (`opinion`)."""

    splits: Splits
    chances: np.ndarray
    opinion: np.ndarray

    @cached_property
    def predicted(self) -> np.ndarray:
        return np.asarray(self.chances.argmax(1))

    @cached_property
    def by_class(self) -> ClassScores:
        return ClassScores.count(self.splits.test.labels, self.predicted, len(self.splits.names))

    @cached_property
    def suspicion(self) -> np.ndarray:
        scores = suspicion(self.opinion, self.splits.train.labels)
        return scores if self.splits.trusted is None else scores * ~self.splits.trusted

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Fractions by name. A metric with no rows to stand on is left out."""
        splits = self.splits
        overall = self.by_class.averages(np.ones_like(splits.rare))
        metrics = {"test/accuracy": overall.pop("accuracy")}
        metrics |= {f"test/macro_{name}": value for name, value in overall.items()}
        metrics |= {f"test/rare_{name}": value for name, value in self.by_class.averages(splits.rare).items()}
        if (new := unseen(splits.test.features, splits.train.features)).any():
            metrics["test/accuracy_unseen"] = (self.predicted == splits.test.labels)[new].mean()
        metrics["test/unseen_share"] = new.mean()
        if splits.watched is not None and splits.watched.any():
            metrics["test/family_recall"] = (self.predicted == splits.test.labels)[splits.watched].mean()
        if splits.clean is not None:
            wrong = splits.clean != splits.train.labels
            metrics["train/noise_rate"] = wrong.mean()
            if wrong.any():
                metrics["train/suspects_average_precision"] = average_precision(wrong, self.suspicion)
        if splits.space.generated:
            metrics["data/generated"] = 1
        return {name: float(value) for name, value in metrics.items()}


def suspicion(opinion: np.ndarray, given: np.ndarray) -> np.ndarray:
    """(1 + best other class's share - given class's share) / 2. Above 0.5, another class is likelier."""
    shares = opinion / np.maximum(opinion.sum(1, keepdims=True), 1e-30)
    at_given = np.arange(len(given)), given
    own = shares[at_given]
    shares[at_given] = 0
    return np.asarray((1 + shares.max(1) - own) / 2)


def average_precision(wanted: np.ndarray, scores: np.ndarray) -> float:
    """The mean, over wanted rows, of the precision among all rows that score at least as high."""
    found = np.sort(scores[wanted])
    hits = len(found) - np.searchsorted(found, found)
    flagged = len(scores) - np.searchsorted(np.sort(scores), found)
    return float((hits / flagged).mean())
