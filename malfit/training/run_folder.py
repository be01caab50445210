"""A run's folder. One process uses it at a time, and a new run replaces the earlier one as a whole.

`.malfit/.run` has the checksums of a finished run's results, which tell whether anybody has edited them.
"""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from logging.handlers import MemoryHandler
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from datamodules.errors import InputError
from datamodules.files import atomic, remove_drafts, write_text
from datamodules.io.outputs import RECORDS, Inputs, check_outside_stores, checksum

log = logging.getLogger(__name__)

_RESULTS = (
    *("metrics.json", "config.json", "timing.json", "predictions.csv", "suspects.csv", "confusion_matrix.png"),
    *("noise.csv", "noise.png", "months.csv", "months.png", "month_details.csv", "confidence.csv", "confidence.png"),
)
_MODEL = "model/model.json", "model/weights.safetensors", "model/scaling.safetensors"
_CHECKPOINT, _EVENTS = "checkpoints/last.ckpt", "tensorboard/events.out.tfevents.*"
# A run that is resumed goes on with these.
_PROGRESS = _CHECKPOINT, _EVENTS, "tensorboard/hparams.yaml", "csv/version_*/*", "train.log"
_NOTES = "error.txt", ".hydra/config.yaml", ".hydra/hydra.yaml", ".hydra/overrides.yaml"


class RunFolder:
    """The earlier run stays until `begin`, so a command that is refused, or fails before then, costs nothing.

    Args:
        notes: Files that tell how the run was started, by their paths in the folder.
        parent: For a fold, the folder of the whole cross-validation.
    """

    def __init__(self, path: Path, notes: Mapping[str, str] | None = None, parent: "RunFolder | None" = None) -> None:
        self.path, self.checkpoint, self._notes, self._parent = path, path / _CHECKPOINT, notes or {}, parent
        self._manifest = path / RECORDS / ".run"
        self._log = MemoryHandler(2**30, logging.CRITICAL + 1, flushOnClose=False)
        self._earlier: list[Path] = []
        self._unverified: list[Path] = []
        self._description: Mapping[str, Any] = {}
        self._has_begun = False

    @property
    def is_finished(self) -> bool:
        return (self.path / "metrics.json").exists()

    def stored_config(self) -> dict[str, Any]:
        """The earlier run's `config.json`, or nothing."""
        return _read_object(self.path / "config.json")

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Hold the folder, and keep the log. The system ends the lock with its process, however that ends."""
        check_outside_stores(self.path / "metrics.json")
        if (self.path / "state.json").is_file() and (self.path / "start.npz").is_file():
            raise InputError(f"{self.path} is a state folder. Name another with hydra.run.dir=FOLDER.")
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.path / RECORDS / ".lock", timeout=-1 if wait else 0))
            except Timeout:
                raise InputError(f"Another run is using {self.path}. Wait for it, or name another folder.") from None
            for folder in (self.path, self.checkpoint.parent):
                remove_drafts(folder)
            events = set(self.path.glob(_EVENTS))
            logging.root.addHandler(self._log)
            try:
                yield
            except InputError as error:
                self._log.handle(log.makeRecord(log.name, logging.ERROR, "", 0, "Error: %s", (error,), None))
                raise
            finally:
                logging.root.removeHandler(self._log)
                for handler in filter(None, [self._log.target, self._log]):
                    handler.close()
                for file in () if self._has_begun else set(self.path.glob(_EVENTS)) - events:
                    file.unlink()

    def claim(self, inputs: Inputs = (), resume: Path | None = None, keep_folds: bool = False) -> None:
        """Note what `begin` will remove, and refuse if any of that is an input or a user's work."""
        if self._has_begun:
            return
        goes_on = bool(resume and self.checkpoint.exists() and self.checkpoint.samefile(resume))
        self._earlier, self._unverified = self._survey(goes_on)
        for fold in () if keep_folds else filter(RunFolder._holds_run, map(RunFolder, self.path.glob("fold[0-9]*"))):
            earlier, unverified = fold._survey(False)
            self._earlier += [*earlier, fold._manifest, fold._manifest.with_name(".lock")]
            self._unverified += unverified
        named = {Path(path).expanduser().resolve() for path in (*inputs, resume) if path}
        if used := [file for file in self._earlier if file.resolve() in named]:
            raise InputError(f"{used[0]} is an input, and this run would replace it. Move it, or name another folder.")
        if not self._earlier and (not self._parent or self._parent._has_begun):
            self.begin()

    def describe(self, description: Mapping[str, Any]) -> None:
        """Set the content of `config.json`."""
        self._description = description
        if self._has_begun:
            write_text(self.path / "config.json", json.dumps(description, indent=1))

    def begin(self) -> None:
        """Remove the earlier run, if that is still to do. Call it before anything is stored."""
        if self._has_begun:
            return
        if self._parent:
            self._parent.begin()
        self._survey_again()
        self._set_aside([file for file in self._unverified if file.exists()])
        for file in self._earlier:
            file.unlink(missing_ok=True)
        for folder in sorted({up for file in self._earlier for up in file.parents if self.path in up.parents})[::-1]:
            with suppress(OSError):
                folder.rmdir()
        self._has_begun = True
        write_text(self._manifest, json.dumps({"format_version": 1}))
        for name, text in self._notes.items():
            write_text(self.path / name, text)
        if self._description:
            self.describe(self._description)
        file_log = logging.FileHandler(self.path / "train.log", encoding="utf-8", errors="backslashreplace")
        file_log.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self._log.target, self._log.capacity = file_log, 1
        self._log.flush()

    def finish(self, metrics: Mapping[str, float]) -> None:
        """Write `metrics.json`, which marks a complete run."""
        with atomic(self.path / "metrics.json") as draft:
            draft.write_text(json.dumps(metrics, indent=1) + "\n")
            found = {name: checksum(file) for name in (*_RESULTS, *_MODEL) if (file := self.path / name).is_file()}
            found["metrics.json"] = checksum(draft)
            write_text(self._manifest, json.dumps({"format_version": 1, "checksums": found}))

    def _holds_run(self) -> bool:
        """One of malfit 0.2 has no manifest, and is known by its settings."""
        hydra = self.path / ".hydra" / "config.yaml"
        is_released = hydra.is_file() and b"labels_per_month" in hydra.read_bytes()
        return self._manifest.exists() or is_released or "labels_per_month" in self.stored_config()

    def _survey(self, goes_on: bool) -> tuple[list[Path], list[Path]]:
        """The earlier run's files, `metrics.json` first, and those of its tables that may have been edited."""
        results = [file for name in _RESULTS if (file := self.path / name).exists()]
        model = self.path / "model"
        results += sorted(model.iterdir()) if model.is_dir() else [model] * model.exists()
        others = [file for pattern in (*_NOTES, *_PROGRESS * (not goes_on)) for file in self.path.glob(pattern)]
        if not self._holds_run():
            if taken := results + [file for file in others if file.name in ("last.ckpt", "error.txt")]:
                raise _refusal(taken[0], "is not from a run of malfit")
            return [], []
        checksums = _read_object(self._manifest).get("checksums")
        for file in results:
            name = file.relative_to(self.path).as_posix()
            if not file.is_file() or name not in (checksums or (*_RESULTS, *_MODEL)):
                raise _refusal(file, "is not from the earlier run in that folder")
            if checksums and checksum(file) != checksums[name]:
                raise _refusal(file, "has been edited since malfit wrote it")
        return results + others, [file for file in results if file.suffix == ".csv" and not checksums]

    def _survey_again(self) -> None:
        """Training can take hours, in which an analyst may have begun on the earlier run's tables."""
        for file in (file for file in self._earlier if file.suffix == ".csv" and file.is_file()):
            checksums = _read_object(RunFolder(file.parent)._manifest).get("checksums")
            if checksums and checksum(file) != checksums.get(file.name):
                self._unverified.append(file)

    def _set_aside(self, tables: list[Path]) -> None:
        if not tables:
            return
        folder = next(folder for number in count(1) if not (folder := self.path / f"earlier{number}").exists())
        for file in tables:
            (target := folder / file.relative_to(self.path)).parent.mkdir(parents=True, exist_ok=True)
            file.rename(target)
        log.warning("Tables of the earlier run may have been edited, so they are kept in %s.", folder)


def _refusal(file: Path, problem: str) -> InputError:
    return InputError(f"{file} {problem}, and this run would replace it. Move it, or name another folder.")


def _read_object(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
