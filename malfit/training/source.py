"""A job's source and its split, from the `data` settings."""

import inspect
from collections.abc import Callable
from pathlib import Path

from datamodules.constraints import as_list
from datamodules.errors import InputError
from datamodules.files import existing_file, write_text
from datamodules.io.outputs import checksum
from datamodules.io.read_once import read_once
from datamodules.preparation import Preparation
from datamodules.quality.checksums import source_checksum
from datamodules.raw import BYTES
from datamodules.samples import Samples
from datamodules.splits.months import Calendar
from datamodules.splits.protocol import Protocol
from datamodules.splits.rows import Splits
from malfit.training.config.resolving import Config, bound_target, digest, filled


def read_source(
    settings: Config, sweep_state: Path | None = None, rename: Callable[..., None] | None = None
) -> Samples:
    """In a sweep it is parsed only once. `rename` is done to EMBER records."""
    data = settings["data"]
    read = bound_target("data.reader", data["reader"])
    takes = inspect.signature(read).parameters
    if rename and "rename" not in takes:
        raise InputError(
            "This transform needs the names of imports: use data=ember with its JSONL files, or data=files."
        )
    options = {key: value for key, value in [("rename", rename), ("released", data.get("released"))] if value}
    options = {key: value for key, value in options.items() if key in takes}
    if (
        options or not sweep_state or data.get("features") == BYTES
    ):  # A copy would be for one job, or of mostly padding.
        return read(**options)
    return read_once(read, sweep_state / "sources" / digest(data["reader"]))


def data_checksum(settings: Config, sweep_state: Path | None, samples: Samples | None = None) -> str:
    """Of the source's content and the corrections, for every seed alike. `samples` saves reading the source."""
    note = sweep_state and sweep_state / "sources" / f"{digest(settings['data']['reader'])}.checksum"
    if note and note.exists():
        found = note.read_text()
    else:
        found = source_checksum(samples or read_source(settings, sweep_state))
        if note:
            note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_text(note, found)
    corrections = as_list(settings["data"]["corrections"])
    return digest([found, *(checksum(existing_file("data.corrections", path)) for path in corrections)])


def named_files(settings: Config) -> list[str]:
    """The user's files and folders that the settings name."""
    data = settings["data"]
    named = [*map(data.get, ("path", "labels", "clean_path", "corrections")), settings["transform"]["key_file"]]
    return [path for paths in named for path in as_list(paths)]


def preparation(settings: Config) -> Preparation:
    """Making it checks the settings, which needs no data. Only a user's own data is checked for label leakage."""
    data, transform = settings["data"], None
    if not data["test_share"]:
        raise InputError("data.test_share=0 leaves no test rows.")
    if settings["transform"]["name"] != "none":
        from datamodules.transforms.sharing.transforming import FeatureTransformer

        transform = filled(FeatureTransformer, settings["transform"])
    keep = as_list(data["keep"]) if "keep" in data and "released" not in data else None
    corrections, dropped = as_list(data["corrections"]), as_list(data.get("drop"))
    return Preparation(
        filled(Protocol, data), filled(Calendar, data), transform, settings["seed"], corrections, keep, dropped
    )


def load_splits(settings: Config, sweep_state: Path | None = None) -> Splits:
    """Read the source and split it, with no transform."""
    return preparation(settings).split(read_source(settings, sweep_state))
