"""One run: config -> data -> method -> results."""

import json
import logging
from pathlib import Path

import numpy as np
from hydra.errors import InstantiationException
from hydra.utils import instantiate

from callbacks.evaluation import Evaluation
from callbacks.exports import write_predictions, write_suspects
from datamodules.errors import InputError, check_whole
from datamodules.files import existing_file, write_text
from lightning_modules.saved_model import Learned, load_model, save_model
from training.config import Config
from training.prepared import Prepared
from training.ranks import check_rank_count

log = logging.getLogger(__name__)


def run(settings: Config, folder: Path, books: Path | None = None, resume: Path | None = None) -> dict[str, float]:
    """Train as `settings` say, write every result into `folder`, and return the metrics."""
    classical = settings["method"]["_target_"].startswith("lightning_modules.classical.")
    _check_combination(settings, classical)
    if resume is None and settings["ckpt_path"] is not None:
        resume = existing_file("ckpt_path", settings["ckpt_path"])
    description, job = describe(settings), Prepared.load(settings, folder, books, resume)
    splits = job.splits
    title = f"{settings['method']['name']} on {settings['data']['name']}"
    title += " (generated data)" if splits.space.generated else ""
    log.info(
        "%s: %d training rows, %d test rows, %d features, %d classes",
        *(title, len(splits.train.labels), *splits.test.features.shape, splits.class_count),
    )
    learned = _fit_classical(job) if classical else _fit_neural(job)
    if not all(np.isfinite(array).all() for array in learned.arrays.values()):
        raise InputError("Training diverged: the weights are not finite. Lower the learning rate.")

    (folder / "metrics.json").unlink(missing_ok=True)  # It is written last, and marks a complete run.
    write_text(folder / "config.json", json.dumps(description, indent=1))
    write_text(folder / "timing.json", json.dumps(learned.timing, indent=1))
    save_model(folder / "model", learned, job.scaler, splits.names[: splits.class_count], splits.space)
    chances = load_model(folder / "model").predict_proba(splits.test.features)
    evaluation = Evaluation(splits, chances, learned.opinion)
    _report(folder, title, settings, evaluation)
    return evaluation.metrics


def describe(settings: Config) -> Config:
    """The content of `config.json`: the settings, and the state of the user's file, which may be edited later."""
    file = Path(str(settings["data"].get("path"))).expanduser()
    return {**settings, "data_file": [file.stat().st_size, file.stat().st_mtime_ns] if file.is_file() else None}


def _check_combination(settings: Config, classical: bool) -> None:
    devices, nodes = settings["trainer"]["devices"], settings["trainer"]["num_nodes"]
    check_whole("trainer.devices", devices, 1)
    check_whole("trainer.num_nodes", nodes, 1)
    check_rank_count(devices, nodes)
    if "strategy" in settings["trainer"]:
        raise InputError("trainer.strategy cannot be set. For DDP use trainer=ddp trainer.devices=N.")
    neural_only = {
        "trainer=ddp": devices * nodes > 1,
        f"backbone={settings['backbone']['name']}": settings["backbone"]["name"] != "mlp",
        "ckpt_path": settings["ckpt_path"] is not None,
    }
    for choice, made in neural_only.items():
        if classical and made:
            raise InputError(f"method={settings['method']['name']} trains no network, so {choice} does not apply.")


def _fit_neural(job: Prepared) -> Learned:
    from training.neural import fit  # Late, so that bad data is refused before seconds of imports.

    return fit(job)


def _fit_classical(job: Prepared) -> Learned:
    options = {key: value for key, value in job.settings["method"].items() if key != "name"}
    try:
        learner = instantiate(options, _convert_="all")
    except InstantiationException as error:
        raise InputError(str(error.__cause__ or error)) from error
    train = job.splits.train
    return learner.fit(job.scaler(train.features), train.labels, job.splits.class_count, job.settings["seed"])


def _report(folder: Path, title: str, settings: Config, evaluation: Evaluation) -> None:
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
