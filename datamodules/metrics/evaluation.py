"""Test metrics and the ranking of suspect labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from datamodules.metrics.class_scores import ClassScores
from datamodules.quality.duplicates import unseen
from datamodules.splits.rows import Splits


@dataclass(frozen=True)
class Evaluation:
    """A model's answers on the test rows (`probabilities`) and on the training rows (`opinion`, or None)."""

    splits: Splits
    probabilities: np.ndarray
    opinion: Any

    @cached_property
    def predicted(self) -> np.ndarray:
        return np.asarray(self.probabilities.argmax(1))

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
        metrics = self.by_class.summary("test")
        metrics |= {f"test/rare_{name}": value for name, value in self.by_class.averages(splits.rare).items()}
        if (new := unseen(splits.test.features, splits.train.features)).any():
            metrics["test/accuracy_unseen"] = (self.predicted == splits.test.labels)[new].mean()
        metrics["test/unseen_share"] = new.mean()
        if splits.watched is not None and splits.watched.any():
            metrics["test/family_recall"] = (self.predicted == splits.test.labels)[splits.watched].mean()
        if splits.clean is not None and self.opinion is not None:
            wrong = splits.clean != splits.train.labels
            metrics["train/noise_rate"] = wrong.mean()
            if wrong.any():
                metrics["train/suspects_average_precision"] = average_precision(wrong, self.suspicion)
        if splits.space.generated:
            metrics["data/generated"] = 1
        return {name: float(value) for name, value in metrics.items()}


def validation_metrics(probabilities: np.ndarray, given: np.ndarray) -> dict[str, float]:
    """Against the given labels, as a method logs them after each epoch."""
    loss = -np.log(probabilities[np.arange(len(given)), given].clip(1e-30), dtype=float).mean()
    counts = ClassScores.count(given, probabilities.argmax(1), probabilities.shape[1])
    return {"validation/loss": float(loss)} | counts.summary("validation")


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
