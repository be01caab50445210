"""A job with its data loaded, which every rank can make from the same plain values."""

import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from datamodules.cache import read_once
from datamodules.errors import check_whole
from datamodules.samples import row_blocks
from datamodules.scaling import Scaler
from datamodules.splits import Protocol, Splits
from training.config import Config, bound_target, digest


@dataclass(frozen=True)
class Prepared:
    """`books` is the sweep's `.sweep` folder, if there is one, and `resume` a checkpoint to go on from."""

    settings: Config
    folder: Path
    books: Path | None
    resume: Path | None
    splits: Splits
    scaler: Scaler

    @classmethod
    def load(cls, settings: Config, folder: Path, books: Path | None, resume: Path | None) -> "Prepared":
        splits = load_splits(settings, books)
        return cls(settings, folder, books, resume, splits, Scaler.fit(splits.train.features))

    def checksum(self) -> int:
        """Of the training rows. A checkpoint resumes only on the same."""
        train = self.splits.train
        checksum = zlib.crc32(train.labels.data)
        for block in row_blocks(train.features):
            checksum = zlib.crc32(train.features[block].data, checksum)
        return checksum

    def message(self) -> dict[str, Any]:
        paths = [path and str(path.resolve()) for path in (self.folder, self.books, self.resume)]
        return {"settings": self.settings, "paths": paths}

    @classmethod
    def from_message(cls, message: dict[str, Any]) -> "Prepared":
        return cls.load(message["settings"], *(path and Path(path) for path in message["paths"]))


def load_splits(settings: Config, books: Path | None = None) -> Splits:
    """Read the source, only once in a sweep, and apply the protocol."""
    data = settings["data"]
    check_whole("seed", settings["seed"], 0, 2**32 - 1)
    protocol = Protocol(**{field.name: data[field.name] for field in fields(Protocol)})
    read = bound_target("data.reader", data["reader"])
    samples = read_once(read, books / "sources" / digest(data["reader"])) if books else read()
    return protocol.split(samples, settings["seed"])
