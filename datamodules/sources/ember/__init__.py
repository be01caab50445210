"""EMBER (Anderson and Roth, 2018): its JSONL records, or the `.dat` files and metadata that its own code makes."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from datamodules.errors import InputError, check_choice
from datamodules.features.pe.ember_vector import ENTRY_NAME, NAMES, WIDTHS
from datamodules.features.pe.vectorize import write_vectors
from datamodules.files import find_file
from datamodules.io.archives import map_matrix, read_arrays
from datamodules.io.cache import cache_folder, derived
from datamodules.samples import FeatureSpace, Samples, joined, row_blocks
from datamodules.stored_rows import StoredRows
from datamodules.tables import Table

log = logging.getLogger(__name__)

_ORIGIN = "Download and unpack it from https://github.com/elastic/ember."
_FOLDERS = {"2017": "ember", "2017_2": "ember_2017_2", "2018": "ember2018"}
_SHARDS = {"train": [f"train_features_{number}" for number in range(6)], "test": ["test_features"]}
_ENDINGS = [f".jsonl{ending}" for ending in ("", ".gz", ".bz2", ".xz", ".zst")]


def read(
    data_dir: str, release: str | int, cache_dir: str | None = None, rename: Callable[..., None] | None = None
) -> Samples:
    """One release's labelled rows, with its own test split. Features stay in mapped files.

    `rename` is done to the records before they are vectorised.
    """
    name = "2017_2" if release == 20172 else str(release)  # Hydra and YAML read 2017_2 as a number.
    check_choice("data.release", name, _FOLDERS)
    folder = Path(data_dir).expanduser() / _FOLDERS[name]
    has_records = all(any((folder / f"{s}{end}").exists() for end in _ENDINGS) for own in _SHARDS.values() for s in own)
    if (folder / "X_train.dat").exists() and not rename:
        try:
            train, test = _from_dat(folder)
            if not has_records or (train.months is not None and train.space.name in WIDTHS):
                return replace(train, test=test)
        except InputError as error:
            if not has_records:
                raise
            log.warning("%s The JSONL files are read instead.", error)
    names = {side: [[f"{folder.name}/{s}{end}" for end in _ENDINGS] for s in own] for side, own in _SHARDS.items()}
    files = {side: [find_file(data_dir, shard, _ORIGIN) for shard in own] for side, own in names.items()}
    train, test = (joined([_from_records(file, cache_dir, rename) for file in own]) for own in files.values())
    return replace(train, test=test)


def read_years(data_dir: str, cache_dir: str | None = None, rename: Callable[..., None] | None = None) -> Samples:
    """2017 and 2018 as MORPH uses them: without the 50,000 older benign rows that each release begins with."""
    years = []
    for release in ("2017_2", "2018"):
        rows = read(data_dir, release, cache_dir, rename).whole()
        if rows.months is None:
            raise InputError(
                f"{_FOLDERS[release]} needs its metadata.csv or JSONL files: the .dat files have no dates."
            )
        years.append(rows.take(np.flatnonzero(rows.months >= release[:4])))
    return joined(years)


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


def space_of(features: np.ndarray) -> FeatureSpace:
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


def _from_records(file: Path, cache_dir: str | None, rename: Callable[..., None] | None) -> Samples:
    if not rename:
        return _from_archive(derived(file, partial(write_vectors, [file]), cache_dir))
    with TemporaryDirectory(dir=cache_folder(cache_dir), ignore_cleanup_errors=True) as scratch:  # Each key's differ.
        write_vectors([file], archive := Path(scratch, "vectors.npz"), rename=rename)
        return _from_archive(archive)


def _from_archive(archive: Path) -> Samples:
    y, ids, months, families = read_arrays(archive, ["y", "sha256", "months", "families"]).values()
    matrix = map_matrix(archive, "X")
    assert matrix is not None
    space = FeatureSpace(NAMES[matrix.shape[1]], gaps=True)
    return labelled_rows(space, matrix, y, ids=ids, months=months, families=families)


def _from_dat(folder: Path) -> tuple[Samples, Samples]:
    sides, opened = [], cache(Table)
    for side in _SHARDS:
        x_file, y_file = (find_file(str(folder), [f"{key}_{side}.dat"], "Make all four again.") for key in "Xy")
        if not np.isin(y := np.fromfile(y_file, np.float32), [-1, 0, 1]).all():
            raise InputError(f"{y_file} must hold -1, 0 and 1 as float32.")
        matrix = map_dat(x_file, len(y), list(WIDTHS.values()))
        sides.append(labelled_rows(space_of(matrix), matrix, y, **_metadata(folder, side, y, opened)))
    if sides[0].space != sides[1].space:
        raise InputError(f"{folder} has {sides[0].space.name} vectors to train on and {sides[1].space.name} to test.")
    if sides[0].space.name not in WIDTHS:
        log.warning("The .dat files in %s were made by a patched EMBER, whose vectors differ from BODMAS's.", folder)
    return sides[0], sides[1]


def _metadata(folder: Path, side: str, y: np.ndarray, opened: Callable[[Path], Table]) -> dict[str, np.ndarray]:
    own, both = folder / f"{side}_metadata.csv", folder / "metadata.csv"
    if not (own.exists() or both.exists()):
        return {"ids": np.arange(len(y))}
    table = opened(own if own.exists() else both)
    rows = slice(None) if own.exists() else table.text("subset") == side
    if not np.array_equal(table.numbers([table.column("label")]).ravel()[rows], y):
        raise InputError(f"{table.file} and y_{side}.dat differ in their labels. Rows are matched by position.")
    columns = {"ids": table.text("sha256")[rows], "months": table.text("appeared")[rows]}
    return columns | {"families": table.names("avclass")[rows] if "avclass" in table.columns else np.full(len(y), "")}
