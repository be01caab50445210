"""`malfit predict` and `malfit.predict`: verdicts on executables, or on the rows of a feature file."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from pathlib import Path

import numpy as np

from datamodules import raw
from datamodules.errors import InputError
from datamodules.features.extraction import WIDTHS, Extraction, vectors
from datamodules.features.inputs import Status, as_text, list_inputs
from datamodules.features.raw_files import read_raw
from datamodules.files import csv_writer, feature_file_kind
from datamodules.stored_rows import Features
from lightning_modules.saved_model import Model, load_model
from malfit.extracting import Paths, as_list, without_outputs

_RAW_AT_ONCE = 256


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


def predict_to(
    model: Path, paths: Sequence[Path], out: Path, jobs: int | None, key: Path | None = None
) -> Counter[str]:
    """Write the verdicts as CSV, and return the count of each status."""
    if out.resolve() in map(Path.resolve, filter(Path.exists, paths)):
        raise InputError(f"{out} is an input. Write the verdicts to another file.")
    counts = Counter[str]()
    with csv_writer(out, [field.name for field in fields(Verdict)]) as write_rows:
        for verdict in _verdicts(load_model(model, key), paths, jobs, out):
            write_rows([vars(verdict).values()])
            counts[verdict.status] += 1
    return counts


def _verdicts(model: Model, paths: Sequence[str | Path], jobs: int | None, out: Path | None) -> Iterator[Verdict]:
    def kind_of(path: Path) -> str:
        """A table among samples, as from `folder/*`, is a sample to a model that knows no column names."""
        kind = feature_file_kind(path)
        return kind if kind in _READERS or model.features.columns or len(paths) == 1 else ""

    for kind, same in groupby(map(Path, paths), kind_of):
        if kind:
            for file in same:
                yield from _READERS.get(kind, _of_table)(model, file)
            continue
        files = list_inputs(same)
        for part in _extracted(model, without_outputs(files, out) if out else files, jobs):
            answers = _answers(model, part.X)
            for path, sha256, status in zip(
                part.path.tolist(), part.sha256.tolist(), part.status.tolist(), strict=True
            ):
                verdict, confidence = next(answers) if sha256 else (None, None)
                yield Verdict(path, sha256, verdict, confidence, status)


def _extracted(model: Model, files: Sequence[str], jobs: int | None) -> Iterator[Extraction]:
    name, width, rename = model.features.name, len(model.scaler.used), _renamer(model)
    if name in WIDTHS:
        yield from vectors(files, name, jobs, None, rename)
        return
    if name not in raw.RAW:
        raise InputError(
            f"This model was trained on {name} features, which cannot be made from executables. Give it a file of "
            "those features. If they are EMBER's, train with data.features=ember_v2."
        )
    from datamodules.sources.images import read_pixels

    side = math.isqrt(width // 3 if name == raw.RGB else width)
    for start in range(0, len(files), _RAW_AT_ONCE):
        own = files[start : start + _RAW_AT_ONCE]
        rows, hashes, statuses = read_raw(own, width) if name == raw.BYTES else read_pixels(own, name, side)
        yield Extraction(name, rows, np.array(list(map(as_text, own))), hashes, statuses)


def _renamer(model: Model) -> Callable[..., None] | None:
    transform = model.needed_transform()
    return transform.renamer if transform else None


def _answers(model: Model, features: Features, shared: bool = False) -> Iterator[tuple[str | int, float]]:
    chances = model.predict_proba(features, shared)
    return zip(model.classes[chances.argmax(1)].tolist(), chances.max(1).astype(float).round(6).tolist(), strict=True)


def _rows(
    model: Model, file: Path, features: Features, known: dict[str, np.ndarray], first: int = 0, shared: bool = False
) -> Iterator[Verdict]:
    """A row that has no path of its own is called FILE:NUMBER, counted from 0."""
    name, count = as_text(str(file)), len(features)
    columns = {
        "path": [f"{name}:{number}" for number in range(first, first + count)],
        "sha256": [""] * count,
        "status": [Status.OK.value] * count,
    } | {key: known[key].astype(str).tolist() for key in known if known[key].shape == (count,)}
    for path, sha256, status, (verdict, confidence) in zip(
        *columns.values(), _answers(model, features, shared), strict=True
    ):
        yield Verdict(path, sha256, verdict, confidence, status)


def _check_features(model: Model, file: Path, name: str) -> None:
    if model.features.name not in (name, "npz"):
        raise InputError(f"This model was trained on {model.features.name} features, and {file} has {name} features.")


def _of_archive(model: Model, file: Path) -> Iterator[Verdict]:
    from datamodules.archives import read_arrays, read_matrix
    from datamodules.sharing.description import Description

    if shared := Description.read(file):
        theirs, own = shared.space.transform or {}, model.features.transform or {}
        if any(theirs.get(key) != own.get(key) for key in theirs) or shared.space.columns != model.features.columns:
            needed = f"rows transformed with the key {own['key']} and its own settings" if own else "untransformed rows"
            raise InputError(f"{file} was transformed with the key {theirs.get('key')}, and this model takes {needed}.")
    elif _renamer(model):
        raise InputError("This model's transform needs the names of imports: give it EMBER records or executables.")
    known = read_arrays(file, [], optional=["features", "path", "sha256", "status"])
    if "features" in known:
        _check_features(model, file, str(known.pop("features")))
    yield from _rows(
        model, file, read_matrix(file, "X", "X_test", is_raw=model.scaler.is_raw), known, shared=bool(shared)
    )


def _of_records(model: Model, file: Path) -> Iterator[Verdict]:
    from datamodules.features.ember_vector import NAMES
    from datamodules.features.vectorize import record_batches

    first, name = 0, model.features.name
    for batch in record_batches([file], None, _renamer(model), name.endswith("_patched")):
        if not name.startswith("ember_v") or WIDTHS.get(name, math.inf) > batch["X"].shape[1]:
            _check_features(model, file, NAMES[batch["X"].shape[1]])
        yield from _rows(model, file, batch["X"][:, : WIDTHS.get(name)], {"sha256": batch["sha256"]}, first)
        first += len(batch["X"])


def _of_table(model: Model, file: Path) -> Iterator[Verdict]:
    from datamodules.tables import Table

    if model.features.columns is None:
        raise InputError(f"This model's {model.features.name} features have no names to find among {file}'s columns.")
    table, names = Table(file), model.features.columns
    if transform := model.needed_transform():
        by_key = {transform.keyed_name(name): name for name in table.columns}
        if missing := len(set(names) - by_key.keys()):
            raise InputError(f"{file} lacks {missing} of the {len(names)} columns that this model was trained on.")
        names = [by_key[name] for name in names]
    features = table.numbers([table.column(name) for name in names], model.features.gaps)
    known = {key: table.text(key) for key in ("path", "sha256") if table.has(key)}
    yield from _rows(model, file, features, known)


_READERS = {"npz": _of_archive, "jsonl": _of_records}
