"""Arrays, sparse matrices and data frames as a source."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.quality.leakage import leaking_columns
from datamodules.samples import FeatureSpace, Samples, compact, is_binary
from datamodules.stored_rows import Features


def as_samples(X: Any, y: Any, **per_row: Any) -> Samples:
    """`per_row` may give `ids`, `families` and `months`. A frame's columns keep their names, and may hold text."""
    rows = _unlabelled(X)
    arrays: dict[str, Any] = {
        name: _per_row(name, cells, len(rows.ids)) for name, cells in (per_row | {"y": y}).items() if cells is not None
    }
    if "y" not in arrays:
        raise InputError("y must hold a label for each row.")
    return replace(rows, labels=arrays.pop("y"), **arrays)


def warn_of_leakage(space: FeatureSpace, features: Features, labels: np.ndarray) -> None:
    """Where refusing would be too much: toy and generated data often has a column that tells the class."""
    if leaks := leaking_columns(space, features, labels):
        listed = "; ".join(f"column {name} {why}" for name, why in leaks.items())
        warnings.warn(f"Possible label leakage{'' if space.columns else ', counted from 0'}: {listed}.", stacklevel=3)


def dense(X: Any) -> np.ndarray:
    """A sparse matrix's 0/1 cells are widened to a byte each, and no further."""
    if not hasattr(X, "tocsr"):
        return np.asarray(X)
    return (X := X.tocsr()).astype(np.uint8 if is_binary(X.data) else np.float32).toarray()


def _unlabelled(X: Any) -> Samples:
    if hasattr(X, "columns"):
        from datamodules.tables.frames import frame_samples

        return frame_samples(X)
    features = compact(dense(X), "X", gaps=True)
    numbers, has_gaps = np.arange(len(features)), features.dtype.kind == "f" and bool(np.isnan(features.sum()))
    return Samples(FeatureSpace("npz", gaps=has_gaps), features, numbers, numbers)


def _per_row(name: str, values: Any, rows: int) -> np.ndarray:
    array = np.asarray(values)
    if array.shape not in [(rows,), (rows, 1)]:
        raise InputError(f"{name} must hold one value for each of {rows} rows, but has shape {array.shape}.")
    array = array.ravel()
    if name == "months":
        return (
            np.where(array != array, "", array.astype("datetime64[M]").astype(str))
            if array.dtype.kind == "M"
            else array.astype("U7")
        )
    if array.dtype.kind == "O":
        missing = np.isin(array.astype(str), ["None", "nan", "<NA>"])
        array = (
            np.where(missing, "", array.astype(str))
            if name == "families" or missing.any()
            else np.array(array.tolist())
        )
    if array.dtype.kind not in "biuf":
        return array.astype(str)
    if not (array == np.floor(array)).all():
        raise InputError(f"{name} must hold whole numbers or names, with no NaN or fractions.")
    return array.astype(np.int64).astype(str if name == "families" else np.int64)
