"""The table that closes a run."""

from collections.abc import Mapping

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from datamodules.io.escaping import printable
from datamodules.metrics.evaluation import Evaluation

_MOST_LINES = 30
_HEADLINES = {
    "test": ("accuracy", "macro_f1", "rare_accuracy", "accuracy_unseen"),
    "validation": ("accuracy", "macro_f1", "loss"),
    "months": ("mean_f1", "mean_fnr", "mean_fpr", "aut_f1"),
}


def print_summary(title: str, evaluation: Evaluation, metrics: Mapping[str, float]) -> None:
    """Results by family. With many families, those with the lowest recall."""
    splits, scores = evaluation.splits, evaluation.by_class
    shown = np.arange(len(splits.names))
    table = Table("family", box=box.SIMPLE_HEAD, title=Text(title))
    if len(shown) > _MOST_LINES:
        shown = np.lexsort((-scores.rows, scores.recall, scores.rows == 0))[:_MOST_LINES]
        table.caption = f"The {_MOST_LINES} of {len(splits.names)} families with the lowest recall"
    for heading in ("given", "test", "recall", "precision", "F1"):
        table.add_column(heading, justify="right")
    given = np.bincount(splits.train.labels, minlength=len(splits.names))
    ratios = np.stack([scores.recall, scores.precision, scores.f1], 1)
    for number in shown:
        name = printable(splits.names[number]) + (" (rare)" if splits.rare[number] else "")
        cells = (f"{ratio:.3f}" if scores.rows[number] else "-" for ratio in ratios[number])
        table.add_row(Text(name), str(given[number]), str(scores.rows[number]), *cells)
    console = Console()
    console.print(table)
    for group, keys in _HEADLINES.items():
        if parts := [f"{key} {metrics[f'{group}/{key}']:.3f}" for key in keys if f"{group}/{key}" in metrics]:
            console.print(Text("validation: " * (group == "validation") + "  ".join(parts)))
