"""`checkpoints/last.ckpt` once the first model is trained: the state after a month, as one safetensors file."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from datamodules.errors import InputError
from datamodules.files import atomic
from lightning_modules.saved import upgrade
from lightning_modules.saved.packing import packed
from lightning_modules.saved.resuming import check_same_run

FORMAT_VERSION = 3


@dataclass(frozen=True)
class MonthState:
    """Arrays by group and name, and plain values."""

    arrays: dict[str, dict[str, np.ndarray]]
    values: dict[str, Any]

    def save(self, file: Path, identity: Mapping[str, Any]) -> None:
        header = {"format_version": FORMAT_VERSION, "identity": identity, "values": self.values}
        flat = {f"{group}/{name}": array for group, part in self.arrays.items() for name, array in part.items()}
        with atomic(file) as draft:
            draft.write_bytes(packed(flat, {"malfit": json.dumps(header)}))

    @classmethod
    def load(cls, file: Path, identity: Mapping[str, Any]) -> "MonthState":
        arrays: dict[str, dict[str, np.ndarray]] = {}
        with _opened(file) as (header, stored):
            for key in stored.keys():  # noqa: SIM118
                group, name = key.split("/", 1)
                arrays.setdefault(group, {})[name] = stored.get_tensor(key)
        check_same_run(file, header, identity, FORMAT_VERSION)
        upgrade.month_checkpoint(header["format_version"], header["values"], arrays)
        return cls(arrays, header["values"])

    @staticmethod
    def identity_in(file: Path) -> dict[str, Any]:
        with _opened(file) as (header, _):
            return dict(header["identity"])


def is_first_training(file: Path) -> bool:
    """Whether this is a checkpoint of Lightning's, which is a zip archive."""
    with file.open("rb") as stream:
        return stream.read(4) == b"PK\x03\x04"


@contextmanager
def _opened(file: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    try:
        with safe_open(file, "numpy") as stored:
            yield json.loads(stored.metadata()["malfit"]), stored
    except (SafetensorError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"ckpt_path: {file} is not a malfit checkpoint, or is damaged.") from error
