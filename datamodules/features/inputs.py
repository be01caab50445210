"""Finding samples and reading their bytes. Nothing here or elsewhere runs one."""

import os
import stat
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Struct

from datamodules.errors import InputError

MOST_BYTES = 2**29
Stamp = tuple[int, ...]  # A file's size, and what changes when it is written to.
Record = TypeVar("Record")


class Status(StrEnum):
    """What became of an input. The first two have all features. The next five may have those of the bytes."""

    OK = "ok"
    DISARMED = "disarmed"
    NOT_PE = "not_pe"
    EMPTY = "empty"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    TOO_LARGE = "too_large"
    UNREADABLE = "unreadable"
    NOT_A_FILE = "not_a_file"
    CHANGED = "changed"
    NOT_AN_IMAGE = "not_an_image"
    WRONG_TYPE = "wrong_type"


class Outcome(Struct, Generic[Record], gc=False, omit_defaults=True):
    """What a worker sends back, and what the store keeps. `error` is the exception of a `crashed` file."""

    status: Status
    record: Record | None = None
    error: str = ""


class Unusable(Exception):
    """An input gets no features. Its argument is the `Status`."""


def list_inputs(paths: Iterable[str | Path]) -> list[str]:
    """The named files, and all under the named folders in name order. A link to a folder is listed, not entered."""
    files = []
    for named in map(str, paths):
        if not os.path.lexists(named):
            raise InputError(f"There is no file or folder {as_text(named)}.")
        waiting = [(named, os.path.isdir(named))]  # noqa: PTH112
        while waiting:
            path, is_folder = waiting.pop()
            try:
                if is_folder:
                    with os.scandir(path) as entries:
                        waiting += sorted(((e.path, e.is_dir(follow_symlinks=False)) for e in entries), reverse=True)
                    continue
            except OSError:
                pass  # Reading it will give its status.
            files.append(path)
    return list(dict.fromkeys(files))


def read_sample(path: str) -> tuple[bytes, Stamp]:
    """A regular file's content. Pipes and devices are never opened."""
    try:
        state = Path(path).stat()
        if not stat.S_ISREG(state.st_mode):
            raise Unusable(Status.NOT_A_FILE if os.access(path, os.R_OK) else Status.UNREADABLE)
        if state.st_size > MOST_BYTES:
            raise Unusable(Status.TOO_LARGE)
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))) as file:
            content = file.read(state.st_size) or b""
    except OSError:
        raise Unusable(Status.UNREADABLE) from None
    return content, (len(content), state.st_mtime_ns, state.st_ino)


def as_text(path: str) -> str:
    """A name with any bytes that are not UTF-8 spelled out."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")
