"""NumPy archives: `X_train y_train X_test y_test`; or `X y` or `X_train y_train`, with any of `_TEXTS`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.files import existing_file
from datamodules.io.archives import read_arrays, read_matrix
from datamodules.labels.classes import class_names, numbered
from datamodules.raw import RAW
from datamodules.samples import FeatureSpace, Samples
from datamodules.transforms.sharing.description import shared_space

log = logging.getLogger(__name__)

_SPLIT = ("X_train", "y_train", "X_test", "y_test")
_TEXTS = {"sha256": "ids", "ids": "ids", "families": "families", "months": "months"}


def read(
    path: str | None,
    clean_path: str | None = None,
    features: str | None = None,
    unlabelled: bool = False,
    released: bool = False,
) -> Samples:
    """Read `path`. `clean_path` may name an archive whose `y_train` holds the true training labels.

    `features` names the feature set, as does an array of that key. `unlabelled` keeps such rows, and every
    label as it is written. `released` gives the labels that malfit 0.2 read.
    """
    file = existing_file("data.path", path)
    layouts = _SPLIT, ("X", "y"), _SPLIT[:2]
    arrays = read_arrays(file, *layouts, optional=[*_TEXTS, "features"], unread=["X", "X_train", "X_test"])
    space = shared_space(file) or FeatureSpace(str(features or arrays.get("features", "npz")))
    if "y_test" not in arrays:
        train, test = _samples(file, space, arrays, *(("X", "y") if "y" in arrays else ("X_train", "y_train"))), None
        if "y" not in arrays:
            log.warning("%s lacks X_test or y_test, so the test rows are taken from X_train.", file)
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
    samples = replace(train, test=test)
    if unlabelled:
        return samples
    return (samples if released else _with_class_names(samples)).labelled(signs="features" not in arrays)


def _with_class_names(samples: Samples) -> Samples:
    """All labels are read together, so that a name means the same on both sides. A missing clean label agrees."""
    if samples.families is not None:
        samples = replace(samples, families=_meant(samples.families))
    if samples.labels.dtype.kind != "U":
        return samples
    test, none = samples.test, samples.labels[:0]
    parts = (
        samples.labels,
        test.labels if test else none,
        none if samples.clean_labels is None else samples.clean_labels,
    )
    given, tested, clean = np.split(_meant(np.concatenate(parts)), np.cumsum([len(part) for part in parts[:2]]))
    true = None if samples.clean_labels is None else np.where(clean == "", given, clean)
    return replace(samples, labels=given, clean_labels=true, test=test and replace(test, labels=tested))


def _meant(names: np.ndarray) -> np.ndarray:
    spellings, numbers = numbered(names)
    return np.array(class_names(spellings.tolist()), str)[numbers]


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
