"""A parsed source on disk, which the jobs of a sweep map into memory instead of parsing it again."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
from filelock import FileLock

from datamodules.files import atomic
from datamodules.samples import FeatureSpace, Samples


def read_once(read: Callable[[], Samples], folder: Path) -> Samples:
    """The first process to ask calls `read` and fills `folder`. The others wait for it."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with atomic(folder) as draft:
                _save(read(), draft)
        return _load(folder)


def _save(samples: Samples, folder: Path) -> None:
    folder.mkdir()
    (folder / "space.json").write_text(json.dumps(asdict(samples.space)))
    for name, array in samples.arrays().items():
        np.save(folder / name, array, allow_pickle=False)
    if samples.test:
        _save(samples.test, folder / "test")


def _load(folder: Path) -> Samples:
    arrays = {file.stem: np.asarray(np.load(file, mmap_mode="c")) for file in folder.glob("*.npy")}
    test = _load(folder / "test") if (folder / "test").exists() else None
    return Samples(FeatureSpace(**json.loads((folder / "space.json").read_text())), **arrays, test=test)
