"""Arrays, sparse matrices and data frames as a source."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.quality.leakage import leaking_columns
from datamodules.samples import FeatureSpace, Samples, compact


def as_samples(X: Any, y: Any, **per_row: Any) -> Samples:
    """`per_row` may give `ids`, `families` and `months`. A frame's columns keep their names, and may hold text."""
    rows = _unlabelled(X)
    arrays: dict[str, Any] = {
        name: _per_row(name, own, len(rows.ids)) for name, own in (per_row | {"y": y}).items() if own is not None
    }
    if "y" not in arrays:
        raise InputError("y must hold a label for each row.")
    return replace(rows, labels=arrays.pop("y"), **arrays)


def warn_of_leakage(samples: Samples) -> None:
    """For columns without names, which are often generated. Named ones are refused when the rows are split."""
    if found := leaking_columns(samples.space, samples.features, samples.labels):
        listed = "; ".join(f"column {name} {why}" for name, why in found.items())
        warnings.warn(f"Possible label leakage, counted from 0: {listed}.", stacklevel=3)


def _unlabelled(X: Any) -> Samples:
    if hasattr(X, "columns"):
        from datamodules.tables.frames import frame_samples

        return frame_samples(X)
    if hasattr(X, "tocsr"):  # Its 0/1 cells are widened to a byte each, and no further.
        X = (X.astype(np.uint8) if np.isin(X.tocsr().data, [0, 1]).all() else X.astype(np.float32)).toarray()
    features = compact(np.asarray(X), "X", gaps=True)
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
