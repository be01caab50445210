"""EMBER2024 (Joyce et al., 2025): the vectors that its own code makes, with labels and dates from its JSONL files."""

import logging
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from datamodules.errors import InputError
from datamodules.files import find_file, missing_data
from datamodules.io.archives import read_arrays
from datamodules.io.cache import derived
from datamodules.io.jsonl import map_lines
from datamodules.io.spool import write_npz
from datamodules.samples import FeatureSpace, Samples
from datamodules.sources.ember.dat_files import labelled_rows, map_dat

log = logging.getLogger(__name__)

_ORIGIN = "Download joyce8/EMBER2024 from Hugging Face, and vectorise it with the code that comes with it."
_WIDTH, _KEYS = 2568, ["y", "ids", "months", "families"]


class _Line(Struct, gc=False):
    sha256: str
    label: Annotated[int, Meta(ge=-1, le=1)]
    first_submission_date: Annotated[int, Meta(ge=10**8, le=2**32)] | datetime  # In Unix seconds.
    family: str | None = None


def read(data_dir: str, cache_dir: str | None = None) -> Samples:
    """Downloads have been seen to hold each row twice, so only the first row of a SHA-256 is kept."""
    train, test = (_side(data_dir, side, cache_dir) for side in ("train", "test"))
    first = np.sort(np.unique(np.concatenate([train.ids, test.ids]), return_index=True)[1])
    if repeats := len(train.ids) + len(test.ids) - len(first):
        log.warning("Left out %d rows that repeat an earlier SHA-256.", repeats)
    in_train, in_test = np.split(first, [np.searchsorted(first, len(train.ids))])
    return replace(train.take(in_train), test=test.take(in_test - len(train.ids)))


def _side(data_dir: str, side: str, cache_dir: str | None) -> Samples:
    """Row i of the vectors is line i of the files whose names hold `side`, in name order."""
    vectors = find_file(data_dir, [f"{folder}/X_{side}.dat" for folder in ("ember2024", "EMBER2024")], _ORIGIN)
    if not (files := sorted(vectors.parent.glob(f"*{side}*.jsonl"))):
        raise missing_data(str(vectors.parent), [f"*_{side}.jsonl"], "Only those files have the dates.")
    parts = [read_arrays(_metadata(file, cache_dir), _KEYS) for file in files if file.stat().st_size]
    columns = {key: np.concatenate([part[key] for part in parts]) for key in _KEYS}
    y, saved = columns.pop("y"), vectors.with_name(f"y_{side}.dat")
    matrix = map_dat(vectors, len(y), [_WIDTH])
    labels = np.fromfile(saved, np.int32) if saved.exists() else y
    # The same file may hold families or tags instead.
    if len(labels) == len(y) and set(np.unique(labels)) == set(np.unique(y)) and (labels != y).any():
        raise InputError(f"{saved} and the JSONL files beside it differ in their labels. Vectorise them again.")
    return labelled_rows(FeatureSpace("ember_v3", gaps=True), matrix, y, **columns)


def _metadata(file: Path, cache_dir: str | None) -> Path:
    return derived(file, lambda out: write_npz(out, map_lines(file, _Line, _columns)), cache_dir)


def _columns(lines: list[_Line]) -> dict[str, np.ndarray]:
    dates = (line.first_submission_date for line in lines)
    times = [date if isinstance(date, int) else f"{date:%Y-%m-%d}" for date in dates]
    return {
        "y": np.array([line.label for line in lines], np.int8),
        "ids": np.array([line.sha256 for line in lines], "U64"),
        "months": np.array(times, "datetime64[s]").astype("datetime64[M]").astype("U7"),
        "families": np.array([(line.family or "")[:100] for line in lines], str),
    }
