"""NumPy archives: `X_train y_train X_test y_test`, or `X y` with no split, and beside those any of `_TEXTS`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.archives import read_arrays, read_matrix
from datamodules.errors import InputError
from datamodules.files import existing_file
from datamodules.raw import RAW
from datamodules.samples import FeatureSpace, Samples
from datamodules.sharing.description import Description

_SPLIT = ("X_train", "y_train", "X_test", "y_test")
_TEXTS = {"sha256": "ids", "ids": "ids", "families": "families", "months": "months"}


def read(
    path: str | None, clean_path: str | None = None, features: str | None = None, unlabelled: bool = False
) -> Samples:
    """Read `path`. `clean_path` may name an archive whose `y_train` holds the true training labels.

    `features` names the feature set, as does an array of that key. `unlabelled` keeps such rows.
    """
    file = existing_file("data.path", path)
    arrays = read_arrays(file, _SPLIT, ("X", "y"), optional=[*_TEXTS, "features"], unread=["X", "X_train", "X_test"])
    shared = Description.read(file)
    space = shared.space if shared else FeatureSpace(str(features or arrays.get("features", "npz")))
    if "y" in arrays:
        train, test = _samples(file, space, arrays, "X", "y"), None
        for key in filter(arrays.__contains__, _TEXTS):
            texts: dict[str, Any] = {_TEXTS[key]: _texts(arrays[key], f"{file}: {key}", len(train.labels))}
            train = replace(train, **texts)
    else:
        train, test = (
            _samples(file, space, arrays, "X_train", "y_train"),
            _samples(file, space, arrays, "X_test", "y_test"),
        )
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
    return (
        replace(train, test=test) if unlabelled else replace(train, test=test).labelled(signs="features" not in arrays)
    )


def _samples(file: Path, space: FeatureSpace, arrays: dict[str, np.ndarray], x: str, y: str) -> Samples:
    features = read_matrix(file, x, is_raw=space.name in RAW)
    labels = _labels(arrays[y], f"{file}: {y}", len(features))
    return Samples(space, features, labels, np.arange(len(labels)))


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
    if values.dtype.kind == "M":
        values = np.where(np.isnat(values), "", values.astype("datetime64[M]").astype(str))
    return _labels(values, where, rows).astype(str)


def _check_same_kind(where: str, labels: np.ndarray, given: np.ndarray) -> None:
    if len(labels) and labels.dtype.kind != given.dtype.kind:
        raise InputError(f"{where} and the training labels must both be numbers or both be names.")
