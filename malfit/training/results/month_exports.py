"""A monthly run's tables and plots."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from datamodules.io.csv_files import write_csv
from datamodules.metrics.evaluation import Evaluation
from malfit.training.results import drawing, month_plots
from malfit.training.results.months import History

_BINS = 200


def write_months(folder: Path, title: str, name: str, history: History, evaluation: Evaluation) -> None:
    """Write `months.csv`, `month_details.csv`, `confidence.csv`, and a plot of the first and the last."""
    periods = history.splits.months

    def scores(*names: str) -> dict[str, np.ndarray]:
        return {key: np.array([row.get(key, np.nan) for row in history.by_month]) for key in names}

    def entries(*names: str) -> dict[str, np.ndarray]:
        return {key: np.array([getattr(entry, key) for entry in history.entries]) for key in names}

    when = {"month": np.array([p.name for p in periods]), "split": np.array([p.split for p in periods])}
    months = when | scores("f1", "fnr", "fpr") | entries("labels_used", "pseudo_labels")
    sizes = {"rows": np.array([period.rows.stop - period.rows.start for period in periods])}
    extra = scores(*dict.fromkeys(["accuracy", *(key for row in history.by_month for key in row if key not in months)]))
    for rate in dict.fromkeys(rate for entry in history.entries for rate in entry.thresholds):
        extra[f"threshold_at_{rate}"] = np.array([entry.thresholds.get(rate, np.nan) for entry in history.entries])
    counts = confidence_counts(evaluation)
    _write(folder / "months.csv", months)
    _write(folder / "month_details.csv", when | sizes | extra | entries("note"))
    _write(folder / "confidence.csv", counts)
    drawing.save(folder / "months.png", month_plots.by_month(title, {name: [months | extra]}))
    drawing.save(folder / "confidence.png", month_plots.densities(title, [counts]))


def confidence_counts(evaluation: Evaluation) -> dict[str, np.ndarray]:
    """Test rows by the confidence of their prediction, for each group that the densities compare."""
    splits, test = evaluation.splits, evaluation.splits.test
    right, malware = evaluation.predicted == test.labels, test.labels == 1
    groups = {"right": right, "wrong": ~right}
    if splits.detection:
        groups |= {"true_positive": right & malware, "true_negative": right & ~malware}
        if test.families is not None and splits.train.families is not None:
            known = np.isin(test.families, splits.train.families[splits.train.labels == 1])
            groups |= {"known_family": malware & known, "new_family": malware & ~known}
    edges = np.linspace(1 / splits.class_count, 1, _BINS + 1)
    confidence = evaluation.probabilities.max(1).clip(edges[0], 1)
    counts = {name: np.histogram(confidence[rows], _BINS, (edges[0], 1))[0] for name, rows in groups.items()}
    return {"confidence": (edges[1:] + edges[:-1]) / 2} | counts


def _write(path: Path, columns: Mapping[str, np.ndarray]) -> None:
    cells = {name: column.round(6) if column.dtype.kind == "f" else column for name, column in columns.items()}
    write_csv(path, cells)
