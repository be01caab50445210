"""The record of a monthly run: each month's answers before the model adapted to it, and their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

import numpy as np

from datamodules.metrics.class_scores import ClassScores
from datamodules.splits.rows import Splits


@dataclass(frozen=True)
class Entry:
    """What a month cost, and the fields of its `Update`."""

    labels_used: int
    pseudo_labels: int
    note: str
    drift: float | None = None
    thresholds: dict[str, float] = field(default_factory=dict)


@dataclass
class History:
    """`probabilities` has a row for each of `splits.test`, filled for the months that have an entry."""

    splits: Splits
    probabilities: np.ndarray
    entries: list[Entry] = field(default_factory=list)

    def scores(self, number: int) -> dict[str, float]:
        """Fractions by name. One that the month's rows cannot give is left out."""
        period, entry = self.splits.months[number], self.entries[number]
        labels, predicted = self.splits.test.labels[period.rows], self.probabilities[period.rows].argmax(1)
        counts = ClassScores.count(labels, predicted, len(self.splits.names))
        scores = {"accuracy": (labels == predicted).mean()} if len(labels) else {}
        if self.splits.detection:
            scores |= {name: 1 - counts.recall[c] for c, name in enumerate(["fpr", "fnr"]) if counts.rows[c]}
            scores |= {"f1": counts.f1[1]} if counts.rows.all() else {}  # Without benign rows, precision is free.
            for rate, threshold in entry.thresholds.items():
                alarms = np.bincount(labels, self.probabilities[period.rows, 1] > threshold, 2) / counts.rows.clip(1)
                scores |= {
                    f"{name}_at_{rate}": alarms[c] for c, name in enumerate(["fpr", "detection"]) if counts.rows[c]
                }
        else:  # Rows of a new family count against the precision of the families that they are given.
            trained = np.arange(len(counts.rows)) < self.splits.class_count
            scores = counts.averages(trained & (counts.rows > 0)) | scores
        return {name: float(value) for name, value in (scores | {"drift": entry.drift}).items() if value is not None}

    def describe(self, number: int) -> str:
        """A line for the log."""
        period, entry = self.splits.months[number], self.entries[number]
        scores = self.scores(number)
        parts = [f"{name.upper()} {scores[name]:.3f}" for name in ("f1", "fnr", "fpr", "drift") if name in scores]
        parts += [
            f"{count} {name}"
            for name, count in [("labels", entry.labels_used), ("pseudo-labels", entry.pseudo_labels)]
            if count
        ]
        return "  ".join([period.name, *parts, entry.note]).strip()

    @cached_property
    def by_month(self) -> list[dict[str, float]]:
        """The scores of a finished run."""
        return list(map(self.scores, range(len(self.splits.months))))

    def metrics(self) -> dict[str, float]:
        """Means over the test months, and over the validation months, that have each score."""
        metrics = {}
        for split, prefix in [("test", "months"), ("validation", "validation")]:
            months = {p.name: s for p, s in zip(self.splits.months, self.by_month, strict=True) if p.split == split}
            for name in dict.fromkeys(name for scores in months.values() for name in scores):
                series = {month: scores[name] for month, scores in months.items() if name in scores}
                metrics[f"{prefix}/mean_{name}"] = fmean(series.values())
                if name == "f1":
                    metrics[f"{prefix}/aut_f1"] = area_under_time(list(series), list(series.values()))
        return metrics

    def tested(self) -> tuple[Splits, np.ndarray]:
        """The splits and probabilities of the test months' rows alone."""
        splits = self.splits.of_test_months()
        return splits, self.probabilities[len(self.probabilities) - len(splits.test.labels) :]


def area_under_time(months: Sequence[str], values: Sequence[float]) -> float:
    """The trapezoid rule over calendar time, divided by its length (Pendlebury et al., 2019)."""
    times = np.array(months, "datetime64[M]").astype(float)
    return float(np.trapezoid(values, times) / np.ptp(times)) if len(values) > 1 else values[0]
