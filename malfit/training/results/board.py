"""A run's final results in TensorBoard. It needs no torch, so any learner can write them."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from datamodules.io.flatten import flatten
from datamodules.metrics.evaluation import Evaluation
from malfit.training.results.months import History


def log_results(
    folder: Path,
    settings: Mapping[str, Any],
    metrics: Mapping[str, float],
    evaluation: Evaluation,
    history: History | None,
) -> None:
    """Write the hyper-parameters, the metrics, each class's recall, the run folder's plots, and each month's scores."""
    scores = evaluation.by_class
    recalls = zip(evaluation.splits.names[scores.rows > 0], scores.recall[scores.rows > 0], strict=True)
    scalars = dict(metrics) | {f"test_recall/{name}": recall for name, recall in recalls}
    values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
    for name in ["confusion_matrix", *(["months", "confidence"] if history else [])]:
        image = Summary.Image(encoded_image_string=(folder / f"{name}.png").read_bytes())
        values.append(Summary.Value(tag=f"test/{name}", image=image))
    writer = EventFileWriter(str(folder / "tensorboard"))
    if history:
        for number, (series, entry) in enumerate(zip(history.by_month, history.entries, strict=True), 1):
            series = series | {"labels_used": entry.labels_used, "pseudo_labels": entry.pseudo_labels}
            month = Summary(value=[Summary.Value(tag=f"by_month/{key}", simple_value=series[key]) for key in series])
            writer.add_event(Event(wall_time=time.time(), step=number, summary=month))
    for summary in hparams_pb(dict(flatten(settings))), Summary(value=values):
        writer.add_event(Event(wall_time=time.time(), summary=summary))
    writer.close()
