"""The `.dat` files and metadata that EMBER's own code makes, as labelled rows."""

import logging
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.features.pe.ember_vector import ENTRY_NAME, NAMES, WIDTHS
from datamodules.files import find_file
from datamodules.samples import FeatureSpace, Samples, row_blocks
from datamodules.stored_rows import StoredRows
from datamodules.tables import Table

log = logging.getLogger(__name__)


def read_dat(folder: Path) -> tuple[Samples, Samples]:
    """The training rows and the test rows."""
    sides, opened = [], cache(Table)
    for side in ("train", "test"):
        x_file, y_file = (find_file(str(folder), [f"{key}_{side}.dat"], "Make all four again.") for key in "Xy")
        if not np.isin(y := np.fromfile(y_file, np.float32), [-1, 0, 1]).all():
            raise InputError(f"{y_file} must hold -1, 0 and 1 as float32.")
        matrix = map_dat(x_file, len(y), list(WIDTHS.values()))
        sides.append(labelled_rows(_space_of(matrix), matrix, y, **_metadata(folder, side, y, opened)))
    if sides[0].space != sides[1].space:
        raise InputError(f"{folder} has {sides[0].space.name} vectors to train on and {sides[1].space.name} to test.")
    if sides[0].space.name not in WIDTHS:
        log.warning("The .dat files in %s were made by a patched EMBER, whose vectors differ from BODMAS's.", folder)
    return sides[0], sides[1]


def map_dat(file: Path, rows: int, widths: Sequence[int]) -> np.ndarray:
    """A headerless float32 matrix. It is refused if it has the zero rows that an interrupted vectoriser leaves."""
    size = file.stat().st_size
    if not rows or size not in [4 * rows * width for width in widths]:
        raise InputError(
            f"{file} has {size} bytes, which is not {rows} rows of {' or '.join(map(str, widths))} values."
        )
    matrix = np.memmap(file, np.float32, "r", shape=(rows, size // (4 * rows)))
    starts = np.asarray(matrix)[:, :256]  # They hold the byte histogram.
    if len(blank := np.flatnonzero(np.concatenate([~starts[block].any(1) for block in row_blocks(starts)]))):
        raise InputError(
            f"{file} is half-written: {len(blank)} rows are zero, from row {blank[0]} on, and would count as benign. "
            "Make it again."
        )
    return matrix


def _space_of(features: np.ndarray) -> FeatureSpace:
    """EMBER's version by the width, and its dialect: a patched vectoriser has one token for any entry name."""
    tokens = np.abs(features[:: max(1, len(features) // 2000), ENTRY_NAME]).sum(1)
    return FeatureSpace(NAMES[features.shape[1]] + "_patched" * bool((tokens == 1).all()), gaps=True)


def labelled_rows(space: FeatureSpace, matrix: np.ndarray, y: np.ndarray, **columns: Any) -> Samples:
    """The rows whose `y` is not -1. Only malware has a family."""
    if "families" in columns:
        columns["families"] = np.where(y == 1, columns["families"], "")
    if columns["ids"].dtype.kind in "UT":  # A quarter of the memory, which matters for millions of hashes.
        columns["ids"] = np.strings.encode(columns["ids"], "ascii", "backslashreplace")
    labels = np.where(y == 1, "malware", "benign")
    return Samples(space, StoredRows.joining([matrix]), labels, **columns).take(np.flatnonzero(y != -1))


def _metadata(folder: Path, side: str, y: np.ndarray, opened: Callable[[Path], Table]) -> dict[str, np.ndarray]:
    of_side, of_both = folder / f"{side}_metadata.csv", folder / "metadata.csv"
    if not (of_side.exists() or of_both.exists()):
        return {"ids": np.arange(len(y))}
    table = opened(of_side if of_side.exists() else of_both)
    rows = slice(None) if of_side.exists() else table.text("subset") == side
    if not np.array_equal(table.numbers([table.column("label")]).ravel()[rows], y):
        raise InputError(f"{table.file} and y_{side}.dat differ in their labels. Rows are matched by position.")
    columns = {"ids": table.text("sha256")[rows], "months": table.text("appeared")[rows]}
    return columns | {"families": table.names("avclass")[rows] if "avclass" in table.columns else np.full(len(y), "")}
