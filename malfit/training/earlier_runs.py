"""Whether a run's folder was made from the rows at hand, and how a run of malfit 0.2 gets its rows again.

That release let copies cross the split, chose a text column's values from all rows, took `#N/A` for a class, and had
fewer checks. Its checkpoints and its `config.json` say nothing of `released`, and later ones always do.
"""

import logging
from pathlib import Path
from typing import Any

import numpy as np

import conf
from datamodules.errors import InputError
from datamodules.io.flatten import flatten
from lightning_modules.saved.month_checkpoint import MonthState, is_first_training
from lightning_modules.saved.store import load_model
from malfit.training import fitting
from malfit.training.config.combinations import trains_network
from malfit.training.config.resolving import Config
from malfit.training.prepared import Prepared
from malfit.training.source import named_files

log = logging.getLogger(__name__)

_RELEASED = {
    "data": {"released": True, "keep_copies_together": False},
    "transform": {"blank_all_text": False, "hide_length": False},
}


def as_released(settings: Config) -> Config:
    """The settings that give the rows which malfit 0.2 made from these."""
    return settings | {group: settings[group] | values for group, values in _RELEASED.items()}


def for_resuming(settings: Config, checkpoint: Path) -> Config:
    """The settings under which a checkpoint's run goes on."""
    identity = stored_identity(checkpoint)
    settings = with_training_months(settings, identity)
    if not identity.get("released", True):
        return settings
    log.warning("This run began with malfit 0.2, and keeps that release's split. Train anew to get today's checks.")
    return as_released(settings)


def with_training_months(settings: Config, identity: Config) -> Config:
    """`data.train_months=auto` as it came out for a checkpoint's run, whose data may have gained months since."""
    if settings["data"]["train_months"] != "auto" or "first_later_month" not in identity:
        return settings
    last = np.datetime64(identity["first_later_month"]) - 1
    return settings | {"data": settings["data"] | {"train_months": f"..{last}"}}


def is_released(config: Config) -> bool:
    """Whether malfit 0.2 wrote this `config.json`."""
    return "data_file" in config


def stored_identity(checkpoint: Path) -> dict[str, Any]:
    """The `Prepared.identity` in a checkpoint of either kind."""
    if not is_first_training(checkpoint):
        return MonthState.identity_in(checkpoint)
    from callbacks.checkpoint import read_checkpoint

    return dict(read_checkpoint(checkpoint)["malfit"]["identity"])


def had_rows(folder: Path, config: Config, job: Prepared, tested: bool) -> bool:
    """Whether the run with this folder and `config.json` had the job's training rows, and if `tested` test rows."""
    if not is_released(config):
        then, now = config.get("rows_checksums", {}), job.rows_checksums
        return all(then.get(side) == now.get(side) for side in ["train", "test"][: 1 + tested])
    try:
        return _trained_on(folder, config, job) and (not tested or _tested_on(folder, job))
    except InputError:
        return False


def _trained_on(folder: Path, config: Config, job: Prepared) -> bool:
    """A classical run kept no checksum. Unless its files are untouched, it is trained again to compare the models."""
    if (checkpoint := folder / "checkpoints" / "last.ckpt").exists():
        return bool(stored_identity(checkpoint)["the data's checksum"] == job.data.checksum)
    model, states = load_model(folder), [Path(path).expanduser().stat() for path in named_files(job.settings)]
    if model.features != job.splits.space:
        return False
    if config["data_file"] == [number for state in states for number in (state.st_size, state.st_mtime_ns)]:
        return True
    packaged = " ".join(file.read_text() for file in (Path(conf.__file__).parent / "method").rglob("*.yaml")).split()
    targets = [value for key, value in flatten(job.settings["method"]) if key.endswith("_target_")]
    if not set(targets) <= set(packaged) or trains_network(job.settings["method"]):  # A file chooses no other code.
        return False
    again = fitting.fit(job).arrays
    return all(
        own.shape == again[name].shape and np.allclose(own, again[name], 1e-4, 1e-6)
        for name, own in model.arrays.items()
    )


def _tested_on(folder: Path, job: Prepared) -> bool:
    """A monthly run's last model is not the one that made its predictions, so there the labels must do."""
    from datamodules.tables import Table

    splits, table = job.splits.of_test_months(), Table(folder / "predictions.csv")
    listed = [table.text(column).tolist() for column in ("id", "label")]
    if listed != [list(map(str, column.tolist())) for column in (splits.test.ids, splits.names[splits.test.labels])]:
        return False
    if job.splits.months:
        return True
    confidence = load_model(folder).predict_proba(splits.test.features, transformed=True).max(1)
    return np.allclose(table.numbers(["confidence"]).ravel(), confidence, atol=1e-3)
