"""The state folder. A step writes new files and then replaces `state.json`, so it happens wholly or not at all.

Nothing that `state.json` lists is ever changed or deleted. Files that it does not list are a killed step's.
"""

import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from datamodules.errors import InputError, check_format
from datamodules.files import atomic, flush, remove_drafts
from datamodules.io.archives import read_arrays
from lightning_modules.saved import upgrade
from lightning_modules.saved.model import Model
from lightning_modules.saved.store import load_model, save_model

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT_VERSION = 2
LOCK = ".malfit-lock"
Status = Literal["new", "accepted", "set aside"]


@dataclass(frozen=True)
class Version:
    """A model, fitted after so many imports. `parent` was in use then. One with an objection was never promoted.

    Attributes:
        aside: The rounds that its update set aside.
        best: The earlier model that later updates are judged against, if that is not this one.
    """

    imports: int
    parent: int | None = None
    objection: str = ""
    aside: list[int] = field(default_factory=list)
    best: int | None = None


@dataclass
class Round:
    """Answers that pass or fail together: one file's on one batch, with the corrections made before they pass."""

    file: str
    batch: int | None  # If it is known.
    status: Status = "new"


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
    """`state.json`. Models and rounds count from 0, and batches and imports from 1.

    Attributes:
        classes: The names of benign and malware.
        months_before: Those that the starting run had been through.
        guided: Whether model 0 is another method's, so that `models/guide` chooses the queries for it.
        id_column: The starting run's `data.id`.
        imports: The name of each imported file.
        events: The time and the message of each step.
        protected: How often the set of protected samples has changed.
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
    rounds: list[Round] = field(default_factory=list)
    protected: int = 0

    @property
    def best(self) -> int:
        """The model that the next update is judged against."""
        return self.current if (best := self.models[self.current].best) is None else best

    def rounds_that_are(self, *statuses: Status) -> list[int]:
        return [number for number, round in enumerate(self.rounds) if round.status in statuses]

    def mark(self, rounds: Iterable[int], status: Status) -> None:
        for number in rounds:
            self.rounds[number].status = status


@dataclass
class State:
    folder: Path
    ledger: Ledger

    @property
    def is_guided(self) -> bool:
        return self.ledger.guided and not self.ledger.current

    @property
    def protected_file(self) -> str:
        return f"answers/protected{self.ledger.protected}"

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

    @cached_property
    def version_1_keys(self) -> np.ndarray | None:
        """Those of all stored vectors, where `upgrade.recall` needs them."""
        if upgrade.VERSION_1_KEYS not in self.guide.result.spec:
            return None
        files = [f"batches/{1 + number}" for number in range(len(self.ledger.batches))]
        files += [self.protected_file] if self.ledger.protected else []
        return upgrade.stored_keys(self.read("start"), *(self.read(file, "keys")["keys"] for file in files))

    def keep(self, name: int | str, model: Model) -> None:
        save_model(self.model_folder(name), model.result, model.scaler, model.classes, model.features)
        flush(self.model_folder(name))

    def read(self, name: str, *keys: str, optional: Sequence[str] = ()) -> dict[str, np.ndarray]:
        """These arrays of a file such as `batches/1`, or all."""
        with self._reading(name) as file:
            return read_arrays(file, *[keys] * bool(keys), optional=optional)

    def read_first(self, name: str, key: str, rows: int) -> np.ndarray:
        """The start of a matrix, without reading the rest."""
        with self._reading(name) as file, zipfile.ZipFile(file) as archive, archive.open(f"{key}.npy") as stream:
            np.lib.format.read_magic(stream)
            (_, width), by_column, dtype = np.lib.format.read_array_header_1_0(stream)
            if by_column:
                return self.read(name, key)[key][:rows]
            return np.frombuffer(bytearray(stream.read(rows * width * dtype.itemsize)), dtype).reshape(-1, width)

    def read_text(self, name: str, key: str) -> "pa.Array":
        import pyarrow as pa

        with self._reading(name) as file:
            stored = read_arrays(file, [f"{key}/offsets", f"{key}/utf8"], [key])
            if (texts := upgrade.padded_texts(stored, key)) is not None:
                return pa.array(texts, pa.large_string())
            offsets, utf8 = stored.values()
            text = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(utf8))
            text.validate(full=True)
            return text

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.folder / f"{name}.npz"
        except (InputError, OSError, ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{self.folder / name}.npz is missing or damaged. Restore it from a backup.") from error

    def write(self, name: str, columns: Mapping[str, Any]) -> None:
        """NumPy's arrays and Arrow's text. Floats are not compressed: that would take longer than scoring them."""
        arrays: dict[str, Any] = {}
        for key, column in columns.items():
            arrays |= {key: column} if isinstance(column, np.ndarray) else _packed(key, column)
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


def _packed(key: str, text: "pa.ChunkedArray") -> dict[str, np.ndarray]:
    """Arrow's own layout, in which one long cell does not widen the others."""
    import pyarrow as pa

    _, offsets, utf8 = pa.concat_arrays(text.cast(pa.large_string()).chunks or [pa.array([], "large_string")]).buffers()
    return {f"{key}/offsets": np.frombuffer(offsets, np.int64, len(text) + 1), f"{key}/utf8": np.frombuffer(utf8, "u1")}


@contextmanager
def locked(folder: Path, writes: bool = True) -> Iterator[None]:
    """The system ends the lock with its process, however that ends. Reading a read-only folder needs none."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / LOCK, blocking=False))
        except Timeout:
            raise InputError(f"Another process is using {folder}. Wait for it to end.") from None
        except OSError as error:
            if writes:
                raise InputError(f"This step changes {folder}, which cannot be written: {error.strerror}.") from error
        for part in [folder, *filter(Path.is_dir, folder.iterdir())] if writes else []:
            remove_drafts(part)
        yield


@contextmanager
def opened(folder: Path, writes: bool = True) -> Iterator[State]:
    """The state, for this process alone."""
    if not (file := folder / "state.json").is_file():
        raise InputError(f"{folder} has no state.json. Make a state folder with: malfit month start STATE RUN_DIR")
    with locked(folder, writes):
        try:
            check_format((content := json.loads(file.read_bytes()))["format_version"], FORMAT_VERSION)
            ledger = msgspec.convert(upgrade.ledger(content), Ledger)
        except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
            raise InputError(f"{file} cannot be opened: {error}") from error
        yield State(folder, ledger)
