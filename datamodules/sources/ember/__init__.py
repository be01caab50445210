"""EMBER (Anderson and Roth, 2018): its JSONL records, or the `.dat` files and metadata that its own code makes."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from datamodules.errors import InputError, check_choice
from datamodules.features.pe.ember_vector import NAMES, WIDTHS
from datamodules.features.pe.vectorize import write_vectors
from datamodules.files import find_file
from datamodules.io.archives import map_matrix, read_arrays
from datamodules.io.cache import cache_folder, derived
from datamodules.samples import FeatureSpace, Samples, joined
from datamodules.sources.ember.dat_files import labelled_rows, read_dat

log = logging.getLogger(__name__)

_ORIGIN = "Download and unpack it from https://github.com/elastic/ember."
_FOLDERS = {"2017": "ember", "2017_2": "ember_2017_2", "2018": "ember2018"}
_SHARDS = [*(f"train_features_{number}" for number in range(6)), "test_features"]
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
    has_records = all(any((folder / f"{shard}{ending}").exists() for ending in _ENDINGS) for shard in _SHARDS)
    if (folder / "X_train.dat").exists() and not rename:
        try:
            train, test = read_dat(folder)
            if not has_records or (train.months is not None and train.space.name in WIDTHS):
                return replace(train, test=test)
        except InputError as error:
            if not has_records:
                raise
            log.warning("%s The JSONL files are read instead.", error)
    files = [find_file(data_dir, [f"{folder.name}/{shard}{end}" for end in _ENDINGS], _ORIGIN) for shard in _SHARDS]
    shards = [_from_records(file, cache_dir, rename) for file in files]
    return replace(joined(shards[:-1]), test=shards[-1])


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
