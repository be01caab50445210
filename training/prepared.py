"""A job with its data loaded, which every rank can make from the same plain values."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from callbacks.month_checkpoint import is_scaled_exactly
from datamodules.checksums import rows_checksum
from datamodules.flatten import flatten
from datamodules.scaling import Scaler
from datamodules.splits import Splits
from training.config import Config
from training.source import data_checksum, load_splits, protocols, read_source, split_source

log = logging.getLogger(__name__)

_SHOWN_ROWS = 4


@dataclass(frozen=True)
class Prepared:
    """`books` is the sweep's `.sweep` folder, if there is one, and `resume` a checkpoint to go on from.

    `shown` is a few raw test rows before and after any transform, for pictures. `before_storing` clears the folder of
    an earlier run.
    """

    settings: Config
    folder: Path
    books: Path | None
    resume: Path | None
    splits: Splits
    scaler: Scaler
    shown: tuple[np.ndarray, np.ndarray]
    data_checksum: str
    before_storing: Callable[[], None] = lambda: None

    @classmethod
    def load(cls, settings: Config, folder: Path, books: Path | None, resume: Path | None) -> "Prepared":
        protocols(settings)
        unsplit = [read_source(settings, books)]
        checksum = data_checksum(settings, books, unsplit[0])

        def load(rename: Callable[..., None] | None = None) -> Splits:
            """The source is let go once it is split, as the splits are a copy."""
            return load_splits(settings, books, rename) if rename else split_source(settings, unsplit.pop())

        if settings["transform"]["name"] == "none":
            plain = splits = load()
        else:
            from training.transforming import transformed

            plain, splits = transformed(settings["transform"], settings["seed"], load)
        scaler = Scaler.fit(splits.train.features, bool(splits.months))
        if resume and splits.months:
            scaler = replace(scaler, exact=np.array([is_scaled_exactly(resume)]))
        shown = np.linspace(0, len(plain.test.labels) - 1, _SHOWN_ROWS if scaler.is_raw else 0).astype(int)
        pictures = plain.test.features[shown], splits.test.features[shown]
        return cls(settings, folder, books, resume, splits, scaler, pictures, checksum)

    @cached_property
    def rows_checksums(self) -> dict[str, int]:
        """Of the training rows, and of the test rows unless they are months, to which later ones may be added."""
        sides = {"train": self.splits.train} | ({} if self.splits.months else {"test": self.splits.test})
        return {name: rows_checksum(side.features, side.labels) for name, side in sides.items()}

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoints" / "last.ckpt"

    def exit_stopped(self, after: str, signal: int) -> NoReturn:
        """End a run that has saved its checkpoint on request."""
        how = f"hydra.sweep.dir={self.books.parent}" if self.books else f"ckpt_path={self.checkpoint}"
        log.warning("Stopped after %s. To go on, repeat the command with %s", after, how)
        raise SystemExit(128 + signal)

    def identity(self, *groups: str) -> dict[str, Any]:
        """What must match for a checkpoint to resume. The data may move, and import paths may change."""
        chosen = flatten({key: self.settings[key] for key in groups if key in self.settings})
        data = {"the data's checksum": self.rows_checksums["train"], "released": "released" in self.settings["data"]}
        return {key: value for key, value in chosen if "_target_" not in key} | data

    def message(self, stage: str) -> dict[str, Any]:
        """What the other ranks need to join in a stage: fit or months."""
        paths = [path and str(path.resolve()) for path in (self.folder, self.books, self.resume)]
        return {"stage": stage, "settings": self.settings, "paths": paths}

    @classmethod
    def from_message(cls, message: dict[str, Any]) -> "Prepared":
        return cls.load(message["settings"], *(path and Path(path) for path in message["paths"]))
