"""Finding input files, and writing results so that they are whole or absent."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

from datamodules.errors import InputError

DRAFT, _DRAFT_LOCK = ".partial-", ".malfit-draft"
DRAFT_NAME = DRAFT + "[a-z0-9_]" * 8  # As `tempfile` makes them.
Kind = Literal["npz", "records", "table", "folder", "sample"]
_KINDS: dict[str, Kind] = {"npz": "npz", "jsonl": "records"}
_FEATURE_FILE = re.compile(r"\.(npz|parquet|pq|jsonl|csv|tsv|xlsx|xlsm|xls)(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_MAYBE_TABLE = re.compile(r"\.(txt|tab|dat|data|zip)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)


def find_file(data_dir: str, names: Sequence[str], origin: str) -> Path:
    """The first of `names` that exists under `data_dir`. `origin` says where to get the file."""
    folder = Path(data_dir).expanduser()
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise missing_data(data_dir, names, origin)


def missing_data(data_dir: str, names: Sequence[str], origin: str) -> InputError:
    """The error for a data set that is not there."""
    return InputError(
        f"Expected {' or '.join(names)} in {Path(data_dir).expanduser().resolve()}. {origin} "
        "To search another folder, set data_dir=FOLDER or $MALFIT_DATA."
    )


def existing_file(key: str, path: object) -> Path:
    """The file that the setting `key` names."""
    if path is None:
        raise InputError(f"Name a file with {key}=FILE.")
    file = Path(str(path)).expanduser()
    if not file.is_file():
        raise InputError(f"{key}: there is no file {file.resolve()}.")
    return file


def kind_of(path: Path, expects_table: bool = False) -> Kind:
    """How a path that a user names is read. A sample is any other file, and an executable whatever it is named.

    An ending that samples have too counts only where the caller `expects_table`.
    """
    if path.is_dir():
        return "folder"
    ending = _FEATURE_FILE.search(path.name) or (expects_table and _MAYBE_TABLE.search(path.name))
    if not ending or not path.is_file() or not os.access(path, os.R_OK):
        return "sample"
    with path.open("rb") as file:
        start = file.read(64)
    return "sample" if start[:2] == b"MZ" and b"\0" in start else _KINDS.get(ending[1].lower(), "table")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which replaces `path` once the block succeeds."""
    with scratch_beside(path) as scratch:
        yield (draft := scratch / path.name)
        if draft.is_dir() and path.is_dir():
            shutil.move(path, scratch / f"{path.name}.old")
        draft.replace(path)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A private folder on the same file system. It is locked while in use, which tells it from a killed process's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_drafts(path.parent)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=DRAFT) as scratch, ExitStack() as stack:
        with suppress(OSError):  # On a file system without locks, no draft is taken for a dead one.
            stack.enter_context(_locked(Path(scratch, _DRAFT_LOCK)))
        yield Path(scratch)


def remove_drafts(folder: Path) -> None:
    """Delete the scratch folders that killed processes have left here."""
    for scratch in folder.glob(DRAFT_NAME):
        with suppress(OSError), _locked(scratch / _DRAFT_LOCK):
            shutil.rmtree(scratch)


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    """Raises OSError if it is locked already. Importing filelock would take a fifth of the shortest command's time."""
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(file, blocking=False):
            yield
    else:
        import fcntl

        with open(file, "ab", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o600)) as stream:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield


def flush(path: Path) -> None:
    """Wait until a file, or the files of a folder, are on the disk."""
    for file in path.iterdir() if path.is_dir() else [path]:
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")
