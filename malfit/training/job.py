"""One run: config -> data -> method -> results."""

import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from datamodules.errors import check_choice, check_whole
from datamodules.files import existing_file, write_text
from datamodules.labels.benign import announce, known_benign
from datamodules.metrics.evaluation import Evaluation, validation_metrics
from datamodules.splits.rows import Splits
from lightning_modules.saved.store import load_model, save_model
from malfit.training import earlier_runs, fitting, monthly
from malfit.training.config.combinations import check_budget, check_combination, check_input
from malfit.training.config.resolving import Config, comparable, custom_backbone, loggers_of
from malfit.training.folds import cross_validate
from malfit.training.prepared import Prepared
from malfit.training.results.exports import write_predictions, write_suspects
from malfit.training.results.months import History
from malfit.training.run_folder import RunFolder
from malfit.training.source import data_checksum, named_files

log = logging.getLogger(__name__)


def run(settings: Config, path: Path, notes: Mapping[str, str] | None = None) -> dict[str, float]:
    """Train as `settings` say, write every result into the folder `path`, and return the metrics."""
    check_budget(settings)
    check_combination(settings)
    folder = RunFolder(path, notes)
    with folder.locked():
        return run_in(settings, folder, None)


def run_in(settings: Config, folder: RunFolder, sweep_state: Path | None) -> dict[str, float]:
    """As `run`, in a folder that is locked. In a sweep, an earlier run on the same data is skipped or resumed."""
    is_current = bool(sweep_state) and _is_current(settings, folder, sweep_state)
    if is_current and folder.is_finished:
        log.info("Skipped: it has finished already.")
        return dict(json.loads((folder.path / "metrics.json").read_bytes()))
    if settings["data"]["folds"] and settings["data"]["fold"] is None:
        return _run_folds(settings, folder, sweep_state)
    resume = folder.checkpoint if is_current and folder.checkpoint.exists() else None
    if resume is None and settings["ckpt_path"] is not None:
        resume = existing_file("ckpt_path", settings["ckpt_path"])
        settings = earlier_runs.for_resuming(settings, resume)
    folder.claim(named_files(settings), resume)
    if sweep_state and not is_current:  # Results that are out of date must not outlast a rerun that fails.
        folder.describe(settings)
        folder.begin()
    job = replace(Prepared.load(settings, folder.path, sweep_state, resume), before_storing=folder.begin)
    splits = job.splits
    check_input(settings, splits.space)
    folder.describe(describe(settings, job.data_checksum) | {"rows_checksums": job.rows_checksums})
    title = f"{settings['method']['name']} on {settings['data']['name']}"
    title += " (generated data)" if splits.space.generated else ""
    later = f"rows in {len(splits.months)} later months" if splits.months else "test rows"
    sizes = len(splits.train.labels), len(splits.test.labels), later, splits.test.features.shape[1], splits.class_count
    log.info("%s: %d training rows, %d %s, %d features, %d classes", title, *sizes)
    _say_which_is_malware(settings["data"], splits)
    result, history = monthly.run(job) if splits.months else (fitting.fit(job), None)
    result.check_finite()

    folder.begin()
    write_text(folder.path / "timing.json", json.dumps(result.timing, indent=1))
    save_model(folder.path / "model", result, job.scaler, splits.names[: splits.class_count], splits.space)
    predict = partial(load_model(folder.path, backbone=custom_backbone(settings)).predict_proba, transformed=True)
    evaluation = Evaluation(*(history.tested() if history else (splits, predict(splits.test.features))), result.opinion)
    metrics = history.metrics() if history else {}
    if splits.validation:
        metrics |= validation_metrics(predict(splits.validation.features), splits.validation.labels)
    if result.estimates_noise:
        from malfit.training.results.noise_report import write_noise

        write_noise(folder.path, title, evaluation)
    return _report(folder, title, job, metrics | evaluation.metrics, evaluation, history)


def optimized_value(settings: Config, metrics: Mapping[str, float]) -> float | None:
    """What a job returns to a Hydra sweeper. By default it is the validation accuracy, if there is one."""
    if (name := settings["optimized_metric"]) is not None:
        check_choice("optimized_metric", name, [key for key in metrics if key.startswith("validation/")])
    return metrics.get(name or "validation/accuracy")


def describe(settings: Config, data_checksum: str) -> Config:
    """The content of `config.json`: the settings, what their files held, and where their relative paths start."""
    description = settings | {"data_checksum": data_checksum, "working_dir": str(Path.cwd())}
    if (transform := settings["transform"])["name"] != "none" and transform["key_file"] is not None:
        from datamodules.transforms.sharing.keys import Key

        fingerprint = Key.load("transform.key_file", transform["key_file"]).fingerprint
        description["transform"] = transform | {"key": fingerprint}
    return description


def _is_current(settings: Config, folder: RunFolder, sweep_state: Path | None) -> bool:
    """Whether the folder's run has these settings and today's data. One of malfit 0.2 is brought up to date if so."""
    if not (stored := folder.stored_config()).keys() & {"data_checksum", "data_file"}:
        return False
    description = describe(settings, data_checksum(settings, sweep_state))
    if not earlier_runs.is_released(stored):
        then, now = (
            (comparable(own), own["data_checksum"], own["transform"].get("key")) for own in (stored, description)
        )
        return then == now
    if settings["data"]["folds"] and settings["data"]["fold"] is None:  # Each fold is judged by itself.
        return False
    job = Prepared.load(settings, folder.path, sweep_state, None)
    if not earlier_runs.had_rows(folder.path, stored, job, tested=folder.is_finished):
        return False
    write_text(folder.path / "config.json", json.dumps(description | {"rows_checksums": job.rows_checksums}, indent=1))
    return True


def _run_folds(settings: Config, folder: RunFolder, sweep_state: Path | None) -> dict[str, float]:
    check_whole("data.folds", settings["data"]["folds"], 2, 100)
    folder.claim(named_files(settings), keep_folds=bool(sweep_state))
    folder.describe(describe(settings, data_checksum(settings, sweep_state)))
    metrics = cross_validate(run_in, settings, folder, sweep_state)
    folder.finish(metrics)
    log.info("Mean accuracy of the folds: %.3f. Results are in %s", metrics["test/accuracy"], folder.path)
    return metrics


def _say_which_is_malware(data: Config, splits: Splits) -> None:
    if splits.class_count == 2 and (data["target"] == "label" or splits.train.families is None):
        names = splits.names[:2]
        log.info("%s", announce(names, known_benign(names, data["benign"], data.get("label"))))


def _report(
    folder: RunFolder,
    title: str,
    job: Prepared,
    metrics: dict[str, float],
    evaluation: Evaluation,
    history: History | None,
) -> dict[str, float]:
    from malfit.training.results.board import log_results
    from malfit.training.results.plots import plot_confusion
    from malfit.training.results.summary import print_summary

    path, settings = folder.path, job.settings
    write_predictions(path / "predictions.csv", evaluation)
    write_suspects(path / "suspects.csv", evaluation)
    plot_confusion(path / "confusion_matrix.png", title, evaluation)
    if history:
        from malfit.training.results.month_exports import write_months

        write_months(path, title, settings["method"]["name"], history, evaluation)
    log_results(path, settings, metrics, evaluation, history)
    if any(not own["_target_"].endswith(".TensorBoardLogger") for own in loggers_of(settings, path)):
        for logger in job.loggers:
            logger.log_metrics(metrics)
            logger.finalize("success")
    folder.finish(metrics)
    print_summary(title, evaluation, metrics)
    log.info("Results are in %s", path)
    return metrics
