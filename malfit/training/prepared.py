"""A job with its data loaded, which every rank can make from the same plain values."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from datamodules.io.flatten import flatten
from datamodules.preparation import PreparedData
from datamodules.quality.checksums import rows_checksum
from datamodules.samples import Samples
from datamodules.splits.rows import Splits
from datamodules.transforms.scaling import Scaler
from malfit.training.config.resolving import Config, built, loggers_of
from malfit.training.source import data_checksum, preparation, read_source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    """`sweep_state` is the sweep's `.sweep` folder, if there is one, and `resume` a checkpoint to go on from.

    `before_storing` clears the folder of an earlier run.
    """

    settings: Config
    folder: Path
    sweep_state: Path | None
    resume: Path | None
    data: PreparedData
    data_checksum: str
    before_storing: Callable[[], None] = lambda: None

    @classmethod
    def load(cls, settings: Config, folder: Path, sweep_state: Path | None, resume: Path | None) -> "Prepared":
        prepare, unsplit = preparation(settings), [read_source(settings, sweep_state)]
        checksum = data_checksum(settings, sweep_state, unsplit[0])

        def source(rename: Callable[..., None] | None = None) -> Samples:
            """It is let go once it is split, as the splits are a copy."""
            return read_source(settings, sweep_state, rename) if rename else unsplit.pop()

        return cls(settings, folder, sweep_state, resume, prepare(source), checksum)

    @property
    def splits(self) -> Splits:
        return self.data.splits

    @property
    def scaler(self) -> Scaler:
        return self.data.scaler

    @cached_property
    def loggers(self) -> list[Any]:
        """Lightning's, as the config names them."""
        return [built("logger", options) for options in loggers_of(self.settings, self.folder)]

    @cached_property
    def rows_checksums(self) -> dict[str, int]:
        """Of the training rows, and of the test rows unless they are months, to which later ones may be added."""
        test = {} if self.splits.months else {"test": rows_checksum(self.splits.test.features, self.splits.test.labels)}
        return {"train": self.data.checksum} | test

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoints" / "last.ckpt"

    def exit_stopped(self, after: str, signal: int) -> NoReturn:
        """End a run that has saved its checkpoint on request."""
        how = f"hydra.sweep.dir={self.sweep_state.parent}" if self.sweep_state else f"ckpt_path={self.checkpoint}"
        log.warning("Stopped after %s. To go on, repeat the command with %s", after, how)
        raise SystemExit(128 + signal)

    def identity(self, *groups: str) -> dict[str, Any]:
        """What must match for a checkpoint to resume. The data may move, and import paths may change."""
        chosen = flatten({key: self.settings[key] for key in groups if key in self.settings})
        data: dict[str, Any] = {
            "the data's checksum": self.data.checksum,
            "released": "released" in self.settings["data"],
        }
        data |= {"first_later_month": self.splits.months[0].name} if self.splits.months else {}
        return {key: value for key, value in chosen if "_target_" not in key} | data

    def message(self, stage: str) -> dict[str, Any]:
        """What the other ranks need to join in a stage: fit or months."""
        paths = [path and str(path.resolve()) for path in (self.folder, self.sweep_state, self.resume)]
        return {"stage": stage, "settings": self.settings, "paths": paths}

    @classmethod
    def from_message(cls, message: dict[str, Any]) -> "Prepared":
        return cls.load(message["settings"], *(path and Path(path) for path in message["paths"]))
