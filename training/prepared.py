"""A job with its data loaded, which every rank can make from the same plain values."""

import inspect
import logging
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from callbacks.month_checkpoint import is_scaled_exactly
from datamodules.errors import InputError, check_whole
from datamodules.flatten import flatten
from datamodules.leakage import check_leakage
from datamodules.months import Calendar
from datamodules.protocol import Protocol
from datamodules.raw import BYTES, RAW
from datamodules.read_once import read_once
from datamodules.samples import row_blocks
from datamodules.scaling import Scaler
from datamodules.splits import Splits
from training.config import Config, bound_target, digest, filled

log = logging.getLogger(__name__)

_SHOWN_ROWS = 4


@dataclass(frozen=True)
class Prepared:
    """`books` is the sweep's `.sweep` folder, if there is one, and `resume` a checkpoint to go on from.

    `shown` is a few raw test rows before and after any transform, for pictures.
    """

    settings: Config
    folder: Path
    books: Path | None
    resume: Path | None
    splits: Splits
    scaler: Scaler
    shown: tuple[np.ndarray, np.ndarray]

    @classmethod
    def load(cls, settings: Config, folder: Path, books: Path | None, resume: Path | None) -> "Prepared":
        if settings["transform"]["name"] == "none":
            plain = splits = load_splits(settings, books)
        else:
            from training.transforming import transformed

            plain, splits = transformed(settings["transform"], settings["seed"], partial(load_splits, settings, books))
        scaler = Scaler.fit(splits.train.features, bool(splits.months))
        if resume and splits.months:
            scaler = replace(scaler, exact=np.array([is_scaled_exactly(resume)]))
        shown = np.linspace(0, len(plain.test.labels) - 1, _SHOWN_ROWS if scaler.is_raw else 0).astype(int)
        return cls(
            settings, folder, books, resume, splits, scaler, (plain.test.features[shown], splits.test.features[shown])
        )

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
        train = self.splits.train
        checksum = zlib.crc32(train.labels.data)
        for block in row_blocks(train.features):
            checksum = zlib.crc32(train.features[block].data, checksum)
        chosen = flatten({key: self.settings[key] for key in groups if key in self.settings})
        return {key: value for key, value in chosen if "_target_" not in key} | {"the data's checksum": checksum}

    def message(self, stage: str) -> dict[str, Any]:
        """What the other ranks need to join in a stage: fit or months."""
        paths = [path and str(path.resolve()) for path in (self.folder, self.books, self.resume)]
        return {"stage": stage, "settings": self.settings, "paths": paths}

    @classmethod
    def from_message(cls, message: dict[str, Any]) -> "Prepared":
        return cls.load(message["settings"], *(path and Path(path) for path in message["paths"]))


def load_splits(settings: Config, books: Path | None = None, rename: Callable[..., None] | None = None) -> Splits:
    """Read the source, only once in a sweep, and apply the protocol. `rename` is done to EMBER records."""
    data = settings["data"]
    check_whole("seed", settings["seed"], 0, 2**32 - 1)
    protocol, calendar = filled(Protocol, data), filled(Calendar, data)
    read = bound_target("data.reader", data["reader"])
    if rename and "rename" not in inspect.signature(read).parameters:
        raise InputError(
            "This transform needs the names of imports: use data=ember with its JSONL files, or data=files."
        )
    if rename or not books or data.get("features") == BYTES:  # A copy would be for one job, or of mostly padding.
        samples = read(rename=rename) if rename else read()
    else:
        samples = read_once(read, books / "sources" / digest(data["reader"]))
    if protocol.protocol == "months":
        splits = calendar.split(samples, protocol, settings["seed"])
    else:
        splits = protocol.split(calendar.training_rows(samples), settings["seed"])
    if "keep" in data and splits.space.name not in RAW and not splits.space.transform:
        keep = np.ravel(data["keep"]).astype(str).tolist()
        for labels in (own for own in (splits.train.labels, splits.clean) if own is not None):
            check_leakage(splits.space, splits.train.features, labels, keep)
    if data["corrections"] is None:
        return splits
    from datamodules.corrections import corrected

    return corrected(splits, data["corrections"])
