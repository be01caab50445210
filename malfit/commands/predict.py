"""`malfit predict` and `malfit.predict`: verdicts on executables, or on the rows of a feature file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from datamodules.features.choosing import Choice
from datamodules.io.csv_files import Column, as_cells, csv_writer
from datamodules.io.outputs import output
from datamodules.runtime.importing import imported
from lightning_modules.saved.model import Model
from lightning_modules.saved.store import load_model
from malfit.commands.batches import Batch, Reader
from malfit.commands.extract import Paths, as_list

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
    features: Choice | None = None,
) -> list[Verdict]:
    """A verdict for each executable, and for each row of a feature file.

    See `Model.unknown` for `unknown_rate`. A table's column `id` becomes the verdicts' `path`.
    `features` is your own `Extractor`, if the model was trained with one.
    """
    model = model if isinstance(model, Model) else load_model(model)
    names, verdicts = dict(enumerate([*model.classes.tolist(), UNKNOWN])), list[Verdict]()
    for batch in Reader(model, jobs, id, features=features).batches(as_list(paths)):
        columns = batch.path, batch.sha256, *_verdicts(model, batch, unknown_rate), batch.status
        path, sha256, places, confidence, status = (column.to_pylist() for column in columns)
        verdicts += map(Verdict, path, sha256, map(names.get, places), confidence, status)
    return verdicts


def predict_to(
    model: Path,
    paths: Sequence[Path],
    out: Path,
    key: Path | None = None,
    unknown_rate: float | None = None,
    backbone: str | None = None,
    **options: Any,
) -> Counter[str]:
    """Write the verdicts as CSV, and return the count of each status. `options` are those of `Reader`."""
    counts, loaded = Counter[str](), load_model(model, key, backbone and imported("--backbone", backbone))
    names = as_cells([*loaded.classes.tolist(), UNKNOWN])
    with (
        output(out, "verdicts", [*paths, key]) as draft,
        csv_writer(draft, [field.name for field in fields(Verdict)]) as write,
    ):
        for batch in Reader(loaded, **options).batches(paths, out):
            places, confidence = _verdicts(loaded, batch, unknown_rate)
            write([batch.path, batch.sha256, names.take(places), confidence, batch.status])
            counts.update({pair["values"]: pair["counts"] for pair in batch.status.value_counts().to_pylist()})
    return counts


def spread(column: Column, read: np.ndarray) -> pa.Array:
    """The cells of the inputs that were read, with an empty one for each of the others."""
    return as_cells(column).take(pa.array(read.cumsum() - 1, mask=~read))


def _verdicts(model: Model, batch: Batch, unknown_rate: float | None) -> tuple[pa.Array, pa.Array]:
    """Each input's place among the model's classes and then `UNKNOWN`, and its confidence."""
    probabilities = model.predict_proba(batch.features, batch.transformed)
    places, confidence = probabilities.argmax(1), probabilities.max(1).astype(float).round(6)
    if unknown_rate is not None:
        unknown = model.unknown(batch.features, unknown_rate, batch.transformed)
        places[unknown], confidence[unknown] = len(model.classes), np.nan
    return spread(places, batch.read), spread(confidence, batch.read)
