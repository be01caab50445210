"""`malfit predict` and `malfit.predict`: verdicts on executables, or on the rows of a feature file."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.features import extraction
from datamodules.features.inputs import Status, as_text, list_inputs
from datamodules.files import csv_writer
from datamodules.stored_rows import Features
from lightning_modules.saved_model import Model, load_model
from malfit.extracting import Paths, as_list, without_outputs

_FEATURE_FILE = re.compile(r"\.(npz|parquet|pq|jsonl|csv|tsv)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)


@dataclass(frozen=True)
class Verdict:
    """`verdict` and `confidence` are None for an input that could not be read."""

    path: str
    sha256: str
    verdict: str | int | None
    confidence: float | None
    status: str


def predict(model: Model | str | Path, paths: Paths, jobs: int | None = None) -> list[Verdict]:
    """A verdict for each executable, and for each row of a feature file."""
    return list(_verdicts(model if isinstance(model, Model) else load_model(model), as_list(paths), jobs, None))


def predict_to(model: Path, paths: Sequence[Path], out: Path, jobs: int | None) -> Counter[str]:
    """Write the verdicts as CSV, and return the count of each status."""
    if out.resolve() in map(Path.resolve, filter(Path.exists, paths)):
        raise InputError(f"{out} is an input. Write the verdicts to another file.")
    counts = Counter[str]()
    with csv_writer(out, [field.name for field in fields(Verdict)]) as write_rows:
        for verdict in _verdicts(load_model(model), paths, jobs, out):
            write_rows([vars(verdict).values()])
            counts[verdict.status] += 1
    return counts


def _verdicts(model: Model, paths: Sequence[str | Path], jobs: int | None, out: Path | None) -> Iterator[Verdict]:
    for kind, same in groupby(map(Path, paths), _kind):
        if kind:
            for file in same:
                yield from _READERS.get(kind, _of_table)(model, file)
            continue
        files = list_inputs(same)
        if (name := model.features.name) not in extraction.WIDTHS:
            raise InputError(
                f"This model was trained on {name} features, which cannot be made from executables. Give it a file of "
                "those features. If they are EMBER's, train with data.features=ember_v2."
            )
        for part in extraction.vectors(without_outputs(files, out) if out else files, name, jobs, None):
            answers = _answers(model, part.X)
            for path, sha256, status in zip(
                part.path.tolist(), part.sha256.tolist(), part.status.tolist(), strict=True
            ):
                verdict, confidence = next(answers) if sha256 else (None, None)
                yield Verdict(path, sha256, verdict, confidence, status)


def _kind(path: Path) -> str:
    """The format of a feature file, or "" for a sample, whatever an executable is named."""
    if not (found := _FEATURE_FILE.search(path.name)) or not path.is_file():
        return ""
    with path.open("rb") as file:
        start = file.read(64)
    return "" if start[:2] == b"MZ" and b"\0" in start else found[1].lower()


def _answers(model: Model, features: Features) -> Iterator[tuple[str | int, float]]:
    chances = model.predict_proba(features)
    return zip(model.classes[chances.argmax(1)].tolist(), chances.max(1).astype(float).round(6).tolist(), strict=True)


def _rows(
    model: Model, file: Path, features: Features, known: dict[str, np.ndarray], first: int = 0
) -> Iterator[Verdict]:
    """A row that has no path of its own is called FILE:NUMBER, counted from 0."""
    name, count = as_text(str(file)), len(features)
    columns = {
        "path": [f"{name}:{number}" for number in range(first, first + count)],
        "sha256": [""] * count,
        "status": [Status.OK.value] * count,
    } | {key: known[key].astype(str).tolist() for key in known if known[key].shape == (count,)}
    for path, sha256, status, (verdict, confidence) in zip(*columns.values(), _answers(model, features), strict=True):
        yield Verdict(path, sha256, verdict, confidence, status)


def _check_features(model: Model, file: Path, name: str) -> None:
    if model.features.name not in (name, "npz"):
        raise InputError(f"This model was trained on {model.features.name} features, and {file} has {name} features.")


def _of_archive(model: Model, file: Path) -> Iterator[Verdict]:
    from datamodules.archives import read_arrays, read_matrix

    known = read_arrays(file, [], optional=["features", "path", "sha256", "status"])
    if "features" in known:
        _check_features(model, file, str(known.pop("features")))
    yield from _rows(model, file, read_matrix(file, "X", "X_test"), known)


def _of_records(model: Model, file: Path) -> Iterator[Verdict]:
    from datamodules.features.ember_vector import NAMES
    from datamodules.features.vectorize import record_batches

    first = 0
    for batch in record_batches([file]):
        _check_features(model, file, NAMES[batch["X"].shape[1]])
        yield from _rows(model, file, batch["X"], {"sha256": batch["sha256"]}, first)
        first += len(batch["X"])


def _of_table(model: Model, file: Path) -> Iterator[Verdict]:
    from datamodules.tables import Table

    if model.features.columns is None:
        raise InputError(f"This model's {model.features.name} features have no names to find among {file}'s columns.")
    table = Table(file)
    features = table.numbers([table.column(name) for name in model.features.columns], model.features.gaps)
    known = {key: table.text(key) for key in ("path", "sha256") if table.has(key)}
    yield from _rows(model, file, features, known)


_READERS = {"npz": _of_archive, "jsonl": _of_records}
