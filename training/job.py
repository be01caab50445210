"""One run: config -> data -> method -> results."""

import json
import logging
from pathlib import Path

import numpy as np

from callbacks.evaluation import Evaluation
from callbacks.exports import write_predictions, write_suspects
from callbacks.months import History
from datamodules.errors import check_whole
from datamodules.files import existing_file, write_text
from lightning_modules.saved_model import load_model, save_model
from training import fitting, monthly
from training.combinations import check_combination, check_input
from training.config import Config
from training.folds import cross_validate
from training.prepared import Prepared

log = logging.getLogger(__name__)


def run(settings: Config, folder: Path, books: Path | None = None, resume: Path | None = None) -> dict[str, float]:
    """Train as `settings` say, write every result into `folder`, and return the metrics."""
    check_combination(settings)
    if settings["data"]["folds"] and settings["data"]["fold"] is None:
        check_whole("data.folds", settings["data"]["folds"], 2, 100)
        write_text(folder / "config.json", json.dumps(describe(settings), indent=1))
        metrics = cross_validate(run, settings, folder, books)
        write_text(folder / "metrics.json", json.dumps(metrics, indent=1) + "\n")
        log.info("Mean accuracy of the folds: %.3f. Results are in %s", metrics["test/accuracy"], folder)
        return metrics
    if resume is None and settings["ckpt_path"] is not None:
        resume = existing_file("ckpt_path", settings["ckpt_path"])
    description, job = describe(settings), Prepared.load(settings, folder, books, resume)
    splits = job.splits
    check_input(settings, splits.space)
    title = f"{settings['method']['name']} on {settings['data']['name']}"
    title += " (generated data)" if splits.space.generated else ""
    later = f"rows in {len(splits.months)} later months" if splits.months else "test rows"
    sizes = len(splits.train.labels), len(splits.test.labels), later, splits.test.features.shape[1], splits.class_count
    log.info("%s: %d training rows, %d %s, %d features, %d classes", title, *sizes)
    learned, history = monthly.run(job) if splits.months else (fitting.fit(job), None)
    learned.check_finite()

    (folder / "metrics.json").unlink(missing_ok=True)  # It is written last, and marks a complete run.
    write_text(folder / "config.json", json.dumps(description, indent=1))
    write_text(folder / "timing.json", json.dumps(learned.timing, indent=1))
    save_model(folder / "model", learned, job.scaler, splits.names[: splits.class_count], splits.space)
    if history:
        evaluation = Evaluation(*history.tested(), learned.opinion)
    else:
        chances = load_model(folder / "model").predict_proba(splits.test.features, transformed=True)
        evaluation = Evaluation(splits, chances, learned.opinion)
    if learned.estimates_noise:
        from callbacks.noise_report import write_noise

        write_noise(folder, title, evaluation)
    return _report(folder, title, settings, evaluation, history)


def describe(settings: Config) -> Config:
    """The content of `config.json`: the settings, and the state of the user's files, which may be edited later."""
    data = settings["data"]
    named = [data.get("path"), data.get("labels"), *np.ravel(data["corrections"])]
    files = [file for file in (Path(str(name)).expanduser() for name in named) if file.is_file()]
    return {
        **settings,
        "data_file": [n for file in files for n in (file.stat().st_size, file.stat().st_mtime_ns)] or None,
    }


def _report(
    folder: Path, title: str, settings: Config, evaluation: Evaluation, history: History | None
) -> dict[str, float]:
    from callbacks.board import log_results
    from callbacks.plots import plot_confusion
    from callbacks.summary import print_summary

    metrics = (history.metrics() if history else {}) | evaluation.metrics
    write_predictions(folder / "predictions.csv", evaluation)
    write_suspects(folder / "suspects.csv", evaluation)
    plot_confusion(folder / "confusion_matrix.png", title, evaluation)
    if history:
        from callbacks.month_exports import write_months

        write_months(folder, title, settings["method"]["name"], history, evaluation)
    log_results(folder, settings, metrics, evaluation, history)
    write_text(folder / "metrics.json", json.dumps(metrics, indent=1) + "\n")
    print_summary(title, evaluation, metrics)
    log.info("Results are in %s", folder)
    return metrics
