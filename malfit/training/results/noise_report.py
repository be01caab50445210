"""A run's estimate of label noise: each family's share of wrong ones, and what those really are."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from datamodules.io.csv_files import write_csv
from datamodules.io.escaping import drawable
from datamodules.metrics.evaluation import Evaluation
from malfit.training.results.drawing import plain, save

_MOST_CLASSES = 30


def write_noise(folder: Path, title: str, evaluation: Evaluation) -> None:
    """Write `noise.csv` for all families, and `noise.png` for those with the most wrong labels."""
    splits = evaluation.splits
    names, counts = splits.names[: splits.class_count], np.zeros((splits.class_count,) * 2)
    np.add.at(counts, splits.train.labels, evaluation.opinion)  # By given label and true class.
    rows, wrong = counts.sum(1), counts * (1 - np.eye(len(names)))
    shares = wrong / rows.clip(1e-9)[:, None]
    columns = {
        "family": names,
        "rows": rows.round().astype(int),
        "wrong_share": shares.sum(1).round(4),
        "most_often": names[wrong.argmax(1)],
        "most_often_share": shares.max(1).round(4),
    }
    write_csv(folder / "noise.csv", columns)

    shown = np.sort(np.argsort(-wrong.sum(1) - wrong.sum(0), kind="stable")[:_MOST_CLASSES])
    labels = [plain(drawable(name)) for name in names[shown]]
    figure = Figure((11, 2.6 + 0.25 * len(shown)), layout="constrained")
    bars, grid = figure.subplots(1, 2, sharey=True)
    bars.barh(range(len(shown)), 100 * shares.sum(1)[shown])
    bars.set(xlabel="estimated wrong labels, %", ylabel="given label", yticks=range(len(shown)), yticklabels=labels)
    figure.colorbar(
        grid.imshow(100 * shares[np.ix_(shown, shown)], "Blues", aspect="auto"), label="% of the given label"
    )
    grid.set_xticks(range(len(shown)), labels, rotation=90)
    grid.set(xlabel="what they really are")
    figure.suptitle(plain(title))
    save(folder / "noise.png", figure)
