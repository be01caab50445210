"""A run's result tables."""

from pathlib import Path

import numpy as np

from datamodules.io.csv_files import write_csv
from datamodules.metrics.evaluation import Evaluation
from datamodules.splits.fingerprints import as_text, fingerprints


def write_predictions(path: Path, evaluation: Evaluation) -> None:
    """One line per test row."""
    names, test = evaluation.splits.names, evaluation.splits.test
    columns = {
        "id": test.ids,
        "label": names[test.labels],
        "predicted": names[evaluation.predicted],
        "confidence": evaluation.probabilities.max(1).astype(float).round(6),
    }
    write_csv(path, columns)


def write_suspects(path: Path, evaluation: Evaluation) -> None:
    """One line per training row, the likeliest wrong label first."""
    names, train = evaluation.splits.names, evaluation.splits.train
    columns = {
        "id": train.ids,
        "given": names[train.labels],
        "suggested": names[evaluation.opinion.argmax(1)],
        "score": evaluation.suspicion.astype(float).round(6),
    }
    order = np.argsort(-evaluation.suspicion, kind="stable")
    ranked = {name: column[order] for name, column in columns.items()}
    write_csv(path, ranked | {"fingerprint": as_text(fingerprints(evaluation.splits)[order])})
