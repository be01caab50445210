"""A run's final results in TensorBoard. It needs no torch, so any learner can write them."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from callbacks.evaluation import Evaluation
from datamodules.flatten import flatten


def log_results(folder: Path, settings: Mapping[str, Any], evaluation: Evaluation, confusion: Path) -> None:
    """Write the hyper-parameters, the metrics, each class's recall and the confusion matrix."""
    scores = evaluation.by_class
    recalls = zip(evaluation.splits.names[scores.rows > 0], scores.recall[scores.rows > 0], strict=True)
    scalars = evaluation.metrics | {f"test_recall/{name}": recall for name, recall in recalls}
    values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
    image = Summary.Image(encoded_image_string=confusion.read_bytes())
    values.append(Summary.Value(tag="test/confusion_matrix", image=image))
    writer = EventFileWriter(str(folder))
    for summary in hparams_pb(dict(flatten(settings))), Summary(value=values):
        writer.add_event(Event(wall_time=time.time(), summary=summary))
    writer.close()
