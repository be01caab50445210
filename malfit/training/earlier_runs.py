"""Whether a run's folder was made from the rows at hand, and how a run of malfit 0.2 gets its rows again.

That release let copies cross the split, chose a text column's values from all rows, took `#N/A` for a class, and had
fewer checks. Its checkpoints and its `config.json` say nothing of `released`, and later ones always do.
"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from datamodules.errors import InputError
from lightning_modules.saved.month_checkpoint import MonthState, is_first_training
from malfit.training.config.resolving import Config

if TYPE_CHECKING:
    from malfit.training.prepared import Prepared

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
    if not stored_identity(checkpoint).get("released", True):
        return settings
    log.warning("This run began with malfit 0.2, and keeps that release's split. Train anew to get today's checks.")
    return as_released(settings)


def is_released(config: Config) -> bool:
    """Whether malfit 0.2 wrote this `config.json`."""
    return "data_file" in config


def stored_identity(checkpoint: Path) -> dict[str, Any]:
    """The `Prepared.identity` in a checkpoint of either kind."""
    if not is_first_training(checkpoint):
        return MonthState.identity_in(checkpoint)
    from callbacks.checkpoint import read_checkpoint

    return dict(read_checkpoint(checkpoint)["malfit"]["identity"])


def had_rows(folder: Path, config: Config, job: "Prepared", tested: bool) -> bool:
    """Whether the run with this folder and `config.json` had the job's training rows, and if `tested` test rows."""
    if not is_released(config):
        then, now = config.get("rows_checksums", {}), job.rows_checksums
        return all(then.get(side) == now.get(side) for side in ["train", "test"][: 1 + tested])
    try:
        return _trained_on(folder, job) and (not tested or _tested_on(folder, job))
    except InputError:
        return False


def _trained_on(folder: Path, job: "Prepared") -> bool:
    """Without a checkpoint, the model's scaling and the ranked labels are all that was kept of the rows."""
    from lightning_modules.saved.store import load_model

    if (checkpoint := folder / "checkpoints" / "last.ckpt").exists():
        return bool(stored_identity(checkpoint)["the data's checksum"] == job.rows_checksums["train"])
    model, splits = load_model(folder), job.splits
    if model.features != splits.space or not np.array_equal(model.scaler.used, job.scaler.used):
        return False
    scaled_alike = np.allclose(
        [model.scaler.shift, model.scaler.scale], [job.scaler.shift, job.scaler.scale], 1e-6, 1e-7
    )
    return scaled_alike and _lists(
        folder / "suspects.csv", "given", splits.train.ids, splits.names[splits.train.labels]
    )


def _tested_on(folder: Path, job: "Prepared") -> bool:
    """A monthly run's last model is not the one that made its predictions, so there the labels must do."""
    from datamodules.tables import Table
    from lightning_modules.saved.store import load_model

    splits, file = job.splits, folder / "predictions.csv"
    test = splits.of_test_months().test
    if not _lists(file, "label", test.ids, splits.names[test.labels]):
        return False
    if splits.months:
        return True
    confidence = load_model(folder).predict_proba(test.features, transformed=True).max(1)
    return np.allclose(Table(file).numbers(["confidence"]).ravel(), confidence, atol=1e-3)


def _lists(file: Path, column: str, ids: np.ndarray, labels: np.ndarray) -> bool:
    """Whether a run's table has just these ids, with these labels."""
    from datamodules.tables import Table

    table = Table(file)
    found = zip(table.text("id").tolist(), table.text(column).tolist(), strict=True)
    return sorted(found) == sorted(zip(map(str, ids.tolist()), map(str, labels.tolist()), strict=True))
