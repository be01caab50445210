"""`malfit predict` and `malfit.predict`: verdicts on executables, or on the rows of a feature file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.files import csv_writer, feature_file_kind
from lightning_modules.saved_model import Model, load_model
from malfit.batches import Batch, Reader
from malfit.extracting import Paths, as_list

UNKNOWN = "(unknown)"


@dataclass(frozen=True)
class Verdict:
    """`verdict` and `confidence` are None for an input that could not be read."""

    path: str
    sha256: str
    verdict: str | int | None
    confidence: float | None
    status: str


def predict(
    model: Model | str | Path,
    paths: Paths,
    jobs: int | None = None,
    unknown_rate: float | None = None,
    id: str | None = None,
) -> list[Verdict]:
    """A verdict for each executable, and for each row of a feature file.

    See `Model.unknown` for `unknown_rate`. A table's column `id` becomes the verdicts' `path`.
    """
    model = model if isinstance(model, Model) else load_model(model)
    batches = Reader(model, jobs, id).batches(as_list(paths))
    return [verdict for batch in batches for verdict in map(Verdict, *_columns(model, batch, unknown_rate))]


def predict_to(
    model: Path,
    paths: Sequence[Path],
    out: Path,
    jobs: int | None,
    key: Path | None = None,
    unknown_rate: float | None = None,
    id: str | None = None,
) -> Counter[str]:
    """Write the verdicts as CSV, and return the count of each status."""
    check_csv_target(out, [*paths, *filter(None, [key])])
    counts, loaded = Counter[str](), load_model(model, key)
    with csv_writer(out, [field.name for field in fields(Verdict)]) as write:
        for batch in Reader(loaded, jobs, id).batches(paths, out):
            write(_columns(loaded, batch, unknown_rate))
            counts.update(batch.status)
    return counts


def check_csv_target(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse to write a CSV over an input, or over features."""
    if out.resolve() in map(Path.resolve, filter(Path.exists, inputs)):
        raise InputError(f"{out} is an input. Write to another file.")
    if feature_file_kind(out) in ("npz", "jsonl"):
        raise InputError(f"{out} holds features, and the result is a CSV. Write it to another file.")


def spread(column: np.ndarray, read: Sequence[bool] | np.ndarray) -> list[Any]:
    """The cells of the inputs that were read, with None for each of the others."""
    cells = np.full(len(read), None)
    cells[np.asarray(read, bool)] = column
    return list(cells.tolist())


def _columns(model: Model, batch: Batch, unknown_rate: float | None) -> list[list[Any]]:
    """One for each field of `Verdict`."""
    chances = model.predict_proba(batch.features, batch.transformed)
    names = model.classes.astype(object)[chances.argmax(1)]
    confidence = chances.max(1).astype(float).round(6).astype(object)
    if unknown_rate is not None:
        unknown = model.unknown(batch.features, unknown_rate, batch.transformed)
        names[unknown], confidence[unknown] = UNKNOWN, None
    return [batch.path, batch.sha256, spread(names, batch.read), spread(confidence, batch.read), batch.status]
