"""The state folder. A step writes new files and then replaces `state.json`, so it happens wholly or not at all.

Nothing that `state.json` lists is ever changed or deleted. Files that it does not list are a killed step's.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from datamodules.archives import read_arrays
from datamodules.errors import InputError, check_format
from datamodules.files import DRAFT, atomic, check_no_labels, first_line, flush
from lightning_modules.learned import Learned
from lightning_modules.model import Model
from lightning_modules.saved_model import load_model, save_model

FORMAT_VERSION = 1
LOCK = ".malfit-lock"


@dataclass(frozen=True)
class Version:
    """A model, fitted after so many imports. `parent` was in use then. One with an objection was never promoted."""

    imports: int
    parent: int | None = None
    objection: str = ""


@dataclass(frozen=True)
class Scoring:
    """A batch: what names its content, the model that scored it, and what that found."""

    name: str
    digest: str
    model: int
    samples: int
    flagged: int
    drift: float
    thresholds: dict[str, float]


@dataclass
class Ledger:
    """`state.json`. Models count from 0, and batches and imports from 1.

    Attributes:
        classes: The names of benign and malware.
        months_before: Those that the starting run had been through.
        guided: Whether model 0 is another method's, so that `models/guide` chooses the queries for it.
        id_column: The starting run's `data.id`.
        imports: The name of each imported file.
        events: The time and the message of each step.
    """

    format_version: int
    seed: int
    classes: list[str]
    months_before: int
    guided: bool
    id_column: str | None
    current: int = 0
    models: list[Version] = field(default_factory=lambda: [Version(0)])
    batches: list[Scoring] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    events: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class State:
    folder: Path
    ledger: Ledger

    @property
    def is_guided(self) -> bool:
        return self.ledger.guided and not self.ledger.current

    def model_folder(self, number: int | str) -> Path:
        return self.folder / "models" / str(number)

    @cached_property
    def model(self) -> Model:
        """The one in use."""
        return load_model(self.model_folder(self.ledger.current))

    @cached_property
    def guide(self) -> Model:
        """The committee that chooses the queries, which is the model in use once an update has been promoted."""
        return load_model(self.model_folder("guide")) if self.is_guided else self.model

    def malware_in(self, model: Model) -> int:
        """The number of that class."""
        return int(model.classes.astype(str).tolist().index(self.ledger.classes[1]))

    def keep(self, name: int | str, committee: dict[str, np.ndarray], like: Model) -> None:
        """Write a committee as a model with the scaling, classes and features of `like`."""
        learned = Learned("committee", {}, committee, np.empty(0), {})
        save_model(self.model_folder(name), learned, like.scaler, like.classes, like.features)
        flush(self.model_folder(name))

    def check_target(self, out: Path, header: str, own_column: str = "") -> None:
        """Refuse to write a table into the folder's own files, or over what may be an analyst's answers."""
        if out.suffix.lower() != ".csv" and out.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{out} is in the state folder. Write to a .csv file, or elsewhere.")
        if out.is_file() and (not header or not first_line(out).startswith((header, "path,sha256,"))):
            raise InputError(f"{out} exists, and may hold answers. Name a new file.")
        check_no_labels(out, own_column)

    def read(self, name: str, *keys: str) -> dict[str, np.ndarray]:
        """These arrays of a file such as `batches/1`, or all."""
        try:
            return read_arrays(self.folder / f"{name}.npz", *[keys] * bool(keys))
        except InputError as error:
            raise InputError(f"{self.folder / name}.npz is missing or damaged. Restore it from a backup.") from error

    def write(self, name: str, arrays: Mapping[str, np.ndarray]) -> None:
        """Floats are not compressed: that would take longer than scoring them."""
        has_floats = any(array.ndim == 2 and array.dtype.kind == "f" for array in arrays.values())
        with atomic(file := self.folder / f"{name}.npz") as draft:
            (np.savez if has_floats else np.savez_compressed)(draft, allow_pickle=False, **arrays)
        flush(file)

    def commit(self, message: str) -> str:
        """Make the step count. Returns its message."""
        events = [*self.ledger.events, (datetime.now(UTC).isoformat(" ", "seconds"), message)]
        with atomic(self.folder / "state.json") as draft:
            draft.write_text(json.dumps(msgspec.to_builtins(replace(self.ledger, events=events)), indent=1))
            flush(draft)
        return message


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system ends the lock with its process, however that ends."""
    try:
        lock = FileLock(folder / LOCK, blocking=False).acquire()
    except Timeout:
        raise InputError(f"Another process is using {folder}. Wait for it to end.") from None
    with lock:
        for draft in [*folder.glob(f"{DRAFT}*"), *folder.glob(f"*/{DRAFT}*")]:
            shutil.rmtree(draft, ignore_errors=True)
        yield


@contextmanager
def opened(folder: Path) -> Iterator[State]:
    """The state, for this process alone."""
    if not (file := folder / "state.json").is_file():
        raise InputError(f"{folder} has no state.json. Make a state folder with: malfit month start STATE RUN_DIR")
    with locked(folder):
        try:
            check_format((content := json.loads(file.read_bytes()))["format_version"], FORMAT_VERSION)
            ledger = msgspec.convert(content, Ledger)
        except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
            raise InputError(f"{file} cannot be opened: {error}") from error
        yield State(folder, ledger)
