"""Parsed sources on disk, which later jobs map into memory instead of parsing them again."""

import json
import mmap
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
from filelock import FileLock

from datamodules.files import atomic
from datamodules.samples import FeatureSpace, Samples
from datamodules.stored_rows import Features, StoredRows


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
    (folder / "space.json").write_text(json.dumps([asdict(samples.space), samples.text_values]))
    _save_features(samples.features, folder / "features")
    for name, array in samples.arrays().items():
        if array.dtype.kind == "T":  # NumPy would pickle text of variable width.
            (folder / f"{name}.texts").write_text(json.dumps(array.tolist()))
        else:
            np.save(folder / name, array, allow_pickle=False)
    if samples.test:
        _save(samples.test, folder / "test")


def _load(folder: Path) -> Samples:
    arrays = {file.stem: _mapped(file) for file in folder.glob("*.npy")}
    arrays |= {file.stem: np.array(json.loads(file.read_text()), "T") for file in folder.glob("*.texts")}
    test = _load(folder / "test") if (folder / "test").exists() else None
    space, values = json.loads((folder / "space.json").read_text())
    return Samples(FeatureSpace(**space), _load_features(folder / "features"), **arrays, test=test, text_values=values)


def _save_features(features: Features, folder: Path) -> None:
    """A part that is a mapped file already is named, not copied."""
    folder.mkdir()
    if not isinstance(features, StoredRows):
        np.save(folder / "whole", features)
        return
    parts = []
    for number, part in enumerate(features.parts):
        if isinstance(part, np.memmap) and isinstance(part.base, mmap.mmap):  # A slice keeps its whole's offset.
            file, offset = str(part.filename), part.offset
        else:
            part.tofile(folder / (file := str(number)))
            offset = 0
        parts.append([file, {"dtype": part.dtype.str, "offset": offset, "shape": part.shape}])
    np.save(folder / "rows", features.rows)
    (folder / "parts.json").write_text(json.dumps([parts, features.bits]))


def _load_features(folder: Path) -> Features:
    if (folder / "whole.npy").exists():
        return _mapped(folder / "whole.npy")
    parts, bits = json.loads((folder / "parts.json").read_text())
    mapped = [np.memmap(folder / file, mode="r", **layout) for file, layout in parts]
    return StoredRows(mapped, _mapped(folder / "rows.npy"), bits)


def _mapped(file: Path) -> np.ndarray:
    return np.asarray(np.load(file, mmap_mode="c"))
