"""NumPy archives: `X_train y_train X_test y_test`, or `X y` with no split, and beside those any of `_TEXTS`."""

import math
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from datamodules.errors import InputError
from datamodules.files import existing_file
from datamodules.samples import FeatureSpace, Samples, compact

_SPLIT = ("X_train", "y_train", "X_test", "y_test")
_TEXTS = {"sha256": "ids", "families": "families", "months": "months"}


def read(path: str | None, clean_path: str | None = None) -> Samples:
    """Read `path`. `clean_path` may name an archive whose `y_train` holds the true training labels."""
    file = existing_file("data.path", path)
    arrays = read_arrays(file, _SPLIT, ("X", "y"), optional=list(_TEXTS))
    if "X" in arrays:
        train, test = _samples(file, arrays, "X", "y"), None
        for key in _TEXTS.keys() & arrays.keys():
            texts: dict[str, Any] = {_TEXTS[key]: _texts(arrays[key], f"{file}: {key}", len(train.labels))}
            train = replace(train, **texts)
    else:
        train, test = _samples(file, arrays, "X_train", "y_train"), _samples(file, arrays, "X_test", "y_test")
        if test.features.shape[1] != train.features.shape[1]:
            raise InputError(
                f"{file}: X_train has {train.features.shape[1]} columns and X_test {test.features.shape[1]}."
            )
        _check_same_kind(f"{file}: y_test", test.labels, train.labels)
    if clean_path is not None:
        clean_file = existing_file("data.clean_path", clean_path)
        where = f"{clean_file}: y_train"
        clean = _labels(read_arrays(clean_file, ["y_train"])["y_train"], where, len(train.labels))
        _check_same_kind(where, clean, train.labels)
        train = replace(train, clean_labels=clean)
    return replace(train, test=test).labelled()


def read_arrays(file: Path, *layouts: Sequence[str], optional: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """The arrays of the first layout whose keys are all in the archive. Nothing is unpickled."""
    with _opened(file) as archive:
        found = list(archive)
        for keys in layouts:
            if set(keys) <= set(found):
                return {key: archive[key] for key in [*keys, *optional] if key in found}
    expected = " or ".join(", ".join(keys) for keys in layouts)
    raise InputError(f"{file} needs the keys {expected}, but has {', '.join(found) or 'none'}.")


def read_bits(file: Path, key: str) -> tuple[np.ndarray, int]:
    """A 0/1 matrix packed into bits, and its width. It is inflated a few rows at a time, whatever its type."""
    with _opened(file) as archive, archive.zip.open(f"{key}.npy") as stream:
        shape, by_column, dtype = _header(stream)
        if not math.prod(shape):
            return np.empty((0, 0), np.uint8), 0
        if len(shape) != 2 or dtype.kind not in "biuf":
            raise ValueError(f"{key} must be numbers in rows and columns")
        rows, width = shape
        step, blocks = rows if by_column else max(1, 2**19 // (width * dtype.itemsize)), []
        for start in range(0, rows, step):
            cells = np.frombuffer(stream.read(step * width * dtype.itemsize), dtype)
            cells = cells.reshape(min(step, rows - start), width, order="F" if by_column else "C")
            if np.count_nonzero(ones := cells == 1) != np.count_nonzero(cells):
                raise ValueError(f"{key} must hold only 0 and 1")
            blocks.append(np.packbits(ones, axis=1))
    return np.concatenate(blocks), width


def map_matrix(file: Path, key: str) -> np.ndarray | None:
    """An array as a mapped file, if it is an uncompressed float32 matrix with rows."""
    with _opened(file) as archive, file.open("rb") as stream:
        member = archive.zip.getinfo(f"{key}.npy")
        if member.compress_type != zipfile.ZIP_STORED:
            return None
        stream.seek(member.header_offset + 26)  # There a zip member's header has the lengths of its last two fields.
        stream.seek(sum(struct.unpack("<HH", stream.read(4))), os.SEEK_CUR)
        shape, by_column, dtype = _header(stream)
        if len(shape) != 2 or by_column or dtype != np.float32 or not math.prod(shape):
            return None
        return np.memmap(file, dtype, "r", stream.tell(), shape)


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    first = np.lib.format.read_magic(stream) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(stream)


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    if not zipfile.is_zipfile(file):
        raise InputError(f"{file} is not an .npz archive, or is cut short. Save it with numpy.savez.")
    try:
        with np.load(file, allow_pickle=False) as archive:
            yield archive
    except (ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        hint = " Save labels as text with y.astype(str)." if "allow_pickle" in str(error) else ""
        raise InputError(f"{file} cannot be read: {error}.{hint}") from error


def _samples(file: Path, arrays: dict[str, np.ndarray], x: str, y: str) -> Samples:
    features = compact(arrays.pop(x), f"{file}: {x}")
    labels = _labels(arrays[y], f"{file}: {y}", len(features))
    return Samples(FeatureSpace("npz"), features, labels, np.arange(len(labels)))


def _labels(labels: np.ndarray, where: str, rows: int) -> np.ndarray:
    if labels.shape not in [(rows,), (rows, 1)]:
        raise InputError(f"{where} must hold one label for each of {rows} rows, but has shape {labels.shape}.")
    labels = labels.ravel()
    if labels.dtype.kind in "SU":
        return np.strings.decode(labels, "utf-8", "backslashreplace") if labels.dtype.kind == "S" else labels
    if labels.dtype.kind not in "biuf" or not (np.isfinite(labels) & (labels == np.floor(labels))).all():
        raise InputError(f"{where} must hold whole numbers or names, with no NaN or fractions.")
    return labels.astype(np.int64)


def _texts(values: np.ndarray, where: str, rows: int) -> np.ndarray:
    return _labels(
        values.astype("datetime64[M]").astype(str) if values.dtype.kind == "M" else values, where, rows
    ).astype(str)


def _check_same_kind(where: str, labels: np.ndarray, given: np.ndarray) -> None:
    if len(labels) and labels.dtype.kind != given.dtype.kind:
        raise InputError(f"{where} and the training labels must both be numbers or both be names.")
