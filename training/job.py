"""One run: config -> data -> method -> results."""

import json
import logging
from dataclasses import fields
from pathlib import Path
from typing import Any, cast

import numpy as np
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from callbacks.evaluation import Evaluation
from callbacks.exports import write_predictions, write_suspects
from datamodules.errors import InputError, check_whole
from datamodules.files import write_text
from datamodules.scaling import Scaler
from datamodules.splits import Protocol, Splits
from lightning_modules.saved_model import load_model, save_model

log = logging.getLogger(__name__)


def run(cfg: DictConfig, folder: Path) -> dict[str, float]:
    """Train as `cfg` says, write every result into `folder`, and return the metrics."""
    settings = resolve(cfg)
    splits = load_splits(settings)
    title = f"{settings['method']['name']} on {settings['data']['name']}"
    title += " (generated data)" if splits.space.generated else ""
    log.info(
        "%s: %d training rows, %d test rows, %d features, %d classes",
        *(title, len(splits.train.labels), *splits.test.features.shape, splits.class_count),
    )
    scaler = Scaler.fit(splits.train.features)

    from training.neural import fit  # Late, so that bad data is refused before seconds of imports.

    learned = fit(settings, splits, scaler, folder)
    if not all(np.isfinite(array).all() for array in learned.arrays.values()):
        raise InputError("Training diverged: the weights are not finite. Lower method.lr.")
    (folder / "metrics.json").unlink(missing_ok=True)  # It is written last, and marks a complete run.
    save_model(folder / "model", learned, scaler, splits.names[: splits.class_count], splits.space)
    chances = load_model(folder / "model").predict_proba(splits.test.features)
    evaluation = Evaluation(splits, chances, learned.opinion)
    _report(folder, title, settings, evaluation)
    return evaluation.metrics


def resolve(cfg: DictConfig) -> dict[str, Any]:
    """The config as plain values."""
    try:
        return cast(dict[str, Any], OmegaConf.to_container(cfg, resolve=True, throw_on_missing=True))
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def load_splits(settings: dict[str, Any]) -> Splits:
    """Read the source and apply the protocol."""
    data = settings["data"]
    check_whole("seed", settings["seed"], 0, 2**32 - 1)
    protocol = Protocol(**{field.name: data[field.name] for field in fields(Protocol)})
    return protocol.split(instantiate(data["reader"], _partial_=True)(), settings["seed"])


def _report(folder: Path, title: str, settings: dict[str, Any], evaluation: Evaluation) -> None:
    from callbacks.board import log_results
    from callbacks.plots import plot_confusion
    from callbacks.summary import print_summary

    write_predictions(folder / "predictions.csv", evaluation)
    write_suspects(folder / "suspects.csv", evaluation)
    plot_confusion(folder / "confusion_matrix.png", title, evaluation)
    log_results(folder / "tensorboard", settings, evaluation, folder / "confusion_matrix.png")
    write_text(folder / "metrics.json", json.dumps(evaluation.metrics, indent=1) + "\n")
    print_summary(title, evaluation)
    log.info("Results are in %s", folder)
