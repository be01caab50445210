"""Figures of one run."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from datamodules.io.escaping import drawable
from datamodules.metrics.evaluation import Evaluation
from malfit.training.results import drawing

_MOST_CLASSES = 40


def plot_confusion(path: Path, title: str, evaluation: Evaluation) -> None:
    """Where each family's test rows went. With many families, those with the most test rows."""
    splits, rows = evaluation.splits, evaluation.by_class.rows
    shown = np.sort(np.argsort(-rows, kind="stable")[:_MOST_CLASSES])
    counts = [np.bincount(evaluation.predicted[splits.test.labels == true], minlength=len(rows)) for true in shown]
    percent = 100 * np.array(counts)[:, shown] / rows[shown, None].clip(1)
    names = [drawing.plain(drawable(name)) for name in splits.names[shown]]
    margin = 0.7 + 0.075 * max(map(len, names))  # In inches. Fitting it would draw the figure twice.
    side = max(3.5, 0.3 * len(shown))
    figure = Figure((size := margin + side + 0.6, size))
    axes = figure.add_axes((margin / size, margin / size, side / size, side / size))
    axes.imshow(percent, "Blues", vmin=0, vmax=100, interpolation="none")
    axes.set_xticks(range(len(shown)), names, rotation=90)
    axes.set_yticks(range(len(shown)), names)
    axes.set(xlabel="predicted family", ylabel="true family")
    axes.tick_params(labelsize=8)
    for line, column in np.argwhere(percent >= 0.5):
        ink = "white" if percent[line, column] > 50 else "black"
        axes.text(column, line, f"{percent[line, column]:.0f}", color=ink, ha="center", va="center", size=8)
    figure.suptitle(f"{drawing.plain(title)}\n% of each true family's test rows", fontsize=10, y=1 - 0.1 / size)
    drawing.save(path, figure)
