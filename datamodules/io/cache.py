"""Vectors that are kept between runs."""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

log = logging.getLogger(__name__)


def derived(source: Path, make: Callable[[Path], object], cache_dir: str | None) -> Path:
    """An `.npz` that `make` writes from a large file. It is kept between runs, until that file changes."""
    state = source.stat()
    name = hashlib.sha256(os.fsencode(source.resolve())).hexdigest()[:16]
    file = cache_folder(cache_dir) / f"{name}-{state.st_size}-{state.st_mtime_ns}.npz"
    with FileLock(file.with_name(f"{name}.lock")):
        if not file.exists():
            log.info("Reading %s once, into %s", source, file.parent)
            for stale in file.parent.glob(f"{name}-*.npz"):
                stale.unlink()
            make(file)
    return file


def cache_folder(cache_dir: str | None) -> Path:
    """`cache_dir`, or malfit's part of the user's cache. A new one is for its owner alone."""
    folder = Path(str(cache_dir)).expanduser() if cache_dir else user_cache_path("malfit")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
