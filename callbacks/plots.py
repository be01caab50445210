"""Figures of one run."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from callbacks.evaluation import Evaluation
from callbacks.summary import printable
from datamodules.files import atomic

_MOST_CLASSES = 40


def plot_confusion(path: Path, title: str, evaluation: Evaluation) -> None:
    """Where each family's test rows went. With many families, those with the most test rows."""
    splits, rows = evaluation.splits, evaluation.by_class.rows
    shown = np.sort(np.argsort(-rows, kind="stable")[:_MOST_CLASSES])
    counts = [np.bincount(evaluation.predicted[splits.test.labels == c], minlength=len(rows))[shown] for c in shown]
    shares = np.array(counts) / np.maximum(1, rows[shown, None])
    names = [printable(name)[:24] for name in splits.names[shown]]

    side = 4.5 + 0.16 * len(shown)
    figure = Figure((side + 1, side), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="share of the family's test rows")
    axes.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor", parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
    figure.suptitle(title, parse_math=False)
    with atomic(path) as draft:
        figure.savefig(draft, dpi=100)
