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
from datamodules.samples import FeatureSpace
from datamodules.stored_rows import Features
from lightning_modules.saved_model import Model, load_model
from malfit.extracting import Paths, as_list, without_outputs

UNKNOWN = "(unknown)"
_RAW_AT_ONCE = 256


@dataclass(frozen=True)
class Verdict:
    """`verdict` and `confidence` are None for an input that could not be read."""

    path: str
    sha256: str
    verdict: str | int | None
    confidence: float | None
    status: str


def predict(
    model: Model | str | Path, paths: Paths, jobs: int | None = None, unknown_rate: float | None = None
) -> list[Verdict]:
    """A verdict for each executable, and for each row of a feature file. See `Model.unknown` for `unknown_rate`."""
    judge = _Judge(model if isinstance(model, Model) else load_model(model), unknown_rate)
    return list(judge.verdicts(as_list(paths), jobs, None))


def predict_to(
    model: Path,
    paths: Sequence[Path],
    out: Path,
    jobs: int | None,
    key: Path | None = None,
    unknown_rate: float | None = None,
) -> Counter[str]:
    """Write the verdicts as CSV, and return the count of each status."""
    if out.resolve() in map(Path.resolve, filter(Path.exists, [*paths, *filter(None, [key])])):
        raise InputError(f"{out} is an input. Write the verdicts to another file.")
    if feature_file_kind(out) in ("npz", "jsonl"):
        raise InputError(f"{out} holds features, and the verdicts are a CSV. Write them to another file.")
    counts = Counter[str]()
    with csv_writer(out, [field.name for field in fields(Verdict)]) as write_rows:
        for verdict in _Judge(load_model(model, key), unknown_rate).verdicts(paths, jobs, out):
            write_rows([vars(verdict).values()])
            counts[verdict.status] += 1
    return counts


@dataclass(frozen=True)
class _Judge:
    model: Model
    unknown_rate: float | None

    def verdicts(self, paths: Sequence[str | Path], jobs: int | None, out: Path | None) -> Iterator[Verdict]:
        readers = {"npz": self._of_archive, "jsonl": self._of_records}

        def kind_of(path: Path) -> str:
            """A table among samples, as from `folder/*`, is a sample to a model that knows no column names."""
            kind = feature_file_kind(path)
            return kind if kind in readers or self.model.features.columns or len(paths) == 1 else ""

        for kind, same in groupby(map(Path, paths), kind_of):
            if kind:
                for file in same:
                    yield from readers.get(kind, self._of_table)(file)
                continue
            files = list_inputs(same)
            for part in self._extracted(without_outputs(files, out) if out else files, jobs):
                answers = self._answers(part.X)
                for path, sha256, status in zip(
                    part.path.tolist(), part.sha256.tolist(), part.status.tolist(), strict=True
                ):
                    verdict, confidence = next(answers) if sha256 else (None, None)
                    yield Verdict(path, sha256, verdict, confidence, status)

    def _extracted(self, files: Sequence[str], jobs: int | None) -> Iterator[Extraction]:
        name, width, rename = self.model.features.name, len(self.model.scaler.used), self._renamer()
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

    def _renamer(self) -> Callable[..., None] | None:
        transform = self.model.needed_transform()
        return transform.renamer if transform else None

    def _answers(self, features: Features, shared: bool = False) -> Iterator[tuple[str | int, float]]:
        if not shared and self._renamer() and self.model.transform:  # The caller has done the names.
            features, shared = self.model.transform(features), True
        chances = self.model.predict_proba(features, shared)
        names = self.model.classes[chances.argmax(1)].astype(object)
        confidence = chances.max(1).astype(float).round(6).astype(object)
        if self.unknown_rate is not None:
            unknown = self.model.unknown(features, self.unknown_rate, shared)
            names[unknown], confidence[unknown] = UNKNOWN, None
        return zip(names, confidence, strict=True)

    def _rows(
        self, file: Path, features: Features, known: dict[str, np.ndarray], first: int = 0, shared: bool = False
    ) -> Iterator[Verdict]:
        """A row that has no path of its own is called FILE:NUMBER, counted from 0."""
        name, count = as_text(str(file)), len(features)
        columns = {
            "path": [f"{name}:{number}" for number in range(first, first + count)],
            "sha256": [""] * count,
            "status": [Status.OK.value] * count,
        } | {key: known[key].astype(str).tolist() for key in known if known[key].shape == (count,)}
        for path, sha256, status, (verdict, confidence) in zip(
            *columns.values(), self._answers(features, shared), strict=True
        ):
            yield Verdict(path, sha256, verdict, confidence, status)

    def _check_features(self, file: Path, name: str, unnamed: bool = True) -> None:
        if self.model.features.name not in (name, "npz" if unnamed else name):
            raise InputError(
                f"This model was trained on {self.model.features.name} features, and {file} has {name} features."
            )

    def _check_shared(self, file: Path, space: FeatureSpace) -> None:
        self._check_features(file, space.name, unnamed=False)
        theirs, own = space.transform or {}, self.model.features.transform or {}
        if any(theirs[key] != own.get(key) for key in theirs) or space.columns != self.model.features.columns:
            needed = f"rows transformed with the key {own['key']} and its own settings" if own else "untransformed rows"
            raise InputError(f"{file} was transformed with the key {theirs.get('key')}, and this model takes {needed}.")

    def _of_archive(self, file: Path) -> Iterator[Verdict]:
        from datamodules.archives import read_arrays, read_matrix
        from datamodules.sharing.description import Description

        if shared := Description.read(file):
            self._check_shared(file, shared.space)
        elif self._renamer():
            raise InputError("This model's transform needs the names of imports: give it EMBER records or executables.")
        known = read_arrays(file, [], optional=["features", "path", "sha256", "status"])
        if "features" in known:
            self._check_features(file, str(known.pop("features")))
        yield from self._rows(
            file, read_matrix(file, "X", "X_test", is_raw=self.model.scaler.is_raw), known, shared=bool(shared)
        )

    def _of_records(self, file: Path) -> Iterator[Verdict]:
        from datamodules.features.ember_vector import NAMES
        from datamodules.features.vectorize import record_batches

        first, name = 0, self.model.features.name
        for batch in record_batches([file], None, self._renamer(), name.endswith("_patched")):
            if not name.startswith("ember_v") or WIDTHS.get(name, math.inf) > batch["X"].shape[1]:
                self._check_features(file, NAMES[batch["X"].shape[1]])
            yield from self._rows(file, batch["X"][:, : WIDTHS.get(name)], {"sha256": batch["sha256"]}, first)
            first += len(batch["X"])

    def _of_table(self, file: Path) -> Iterator[Verdict]:
        from datamodules.tables import Table

        if self.model.features.columns is None:
            raise InputError(
                f"This model's {self.model.features.name} features have no names to find among {file}'s columns."
            )
        table, names = Table(file), self.model.features.columns
        if transform := self.model.needed_transform():
            by_key = {transform.keyed_name(name): name for name in table.columns}
            if missing := len(set(names) - by_key.keys()):
                raise InputError(f"{file} lacks {missing} of the {len(names)} columns that this model was trained on.")
            names = [by_key[name] for name in names]
        features = table.numbers([table.column(name) for name in names], self.model.features.gaps)
        known = {key: table.text(key) for key in ("path", "sha256") if table.has(key)}
        yield from self._rows(file, features, known)
