"""New samples in any form, as rows for a trained model."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import InputError
from datamodules.features.choosing import Choice, built_in, chosen
from datamodules.features.extraction import vectors
from datamodules.features.extractor import Extractor
from datamodules.features.inputs import Status, as_text, list_inputs
from datamodules.features.pe.extractors import WIDTHS
from datamodules.files import Kind, kind_of
from datamodules.io.csv_files import Column, as_cells
from datamodules.io.signatures import check_is_data
from datamodules.samples import FeatureSpace
from datamodules.stored_rows import Features
from lightning_modules.saved.model import Model
from malfit.commands.extract import without_outputs


@dataclass(frozen=True)
class Batch:
    """The texts and `read` have an entry for each input, and `features` a row for each that was `read`.

    `named` says that the paths are the samples' own, and not a file's name and a row's number. `transformed` says
    that the rows have been through the model's transform.
    """

    path: pa.Array
    sha256: pa.Array
    status: pa.Array
    read: np.ndarray
    named: bool
    features: Features
    transformed: bool


def with_numbers(prefix: str, first: int, count: int) -> pa.Array:
    """The prefix with each of these numbers."""
    return pc.utf8_replace_slice(pa.array(np.arange(first, first + count)).cast(pa.large_string()), 0, 0, prefix)


@dataclass(frozen=True)
class Reader:
    """`id` is the column that names a table's rows, `sheet` a workbook's sheet, and `features` a user's extractor."""

    model: Model
    jobs: int | None = None
    id: str | None = None
    sheet: str | None = None
    features: Choice | None = None

    def batches(self, paths: Sequence[str | Path], out: Path | None = None) -> Iterator[Batch]:
        """`out` and its drafts are no samples, if they lie among them."""
        readers = {"npz": self._of_archive, "records": self._of_records, "table": self._of_table}
        has_names = bool(self.model.features.columns)

        def kind_for_model(path: Path) -> Kind:
            """A table among samples, as from `folder/*`, is a sample to a model that knows no column names."""
            kind = kind_of(path, expects_table=has_names)
            return "sample" if kind == "folder" or (kind == "table" and not has_names and len(paths) > 1) else kind

        for kind, same in groupby(map(Path, paths), kind_for_model):
            if kind in readers:
                for file in same:
                    yield from readers[kind](file)
                continue
            files = list_inputs(same)
            files = without_outputs(files, out) if out else files
            for part in vectors(files, self._extractor(files), self.jobs, None):
                texts = as_cells(part.path), as_cells(part.sha256), as_cells(part.status)
                yield Batch(*texts, part.read, True, *self._after_names(part.X))

    def _extractor(self, files: Sequence[str]) -> Extractor:
        name = self.model.features.name
        extractor = built_in(name, len(self.model.scaler.used), self._renamer())
        if self.features is not None:
            if (given := chosen("features", self.features)).name != name:
                raise InputError(f"This model was trained on {name} features, and that extractor makes {given.name}.")
            return extractor or given
        if extractor:
            return extractor
        if len(files) == 1 and Path(files[0]).is_file():
            check_is_data(Path(files[0]))
        raise InputError(
            f"This model was trained on {name} features, which cannot be made from executables. Give it a file of "
            "those features, or your own extractor of them with --features MODULE.CLASS. If they are EMBER's, train "
            "with data.features=ember_v2."
        )

    def _renamer(self) -> Callable[..., None] | None:
        transform = self.model.needed_transform()
        return transform.renamer if transform else None

    def _after_names(self, features: Features) -> tuple[Features, bool]:
        """A transform that has begun with the names of imports is finished here, as the model cannot."""
        transform = self.model.transform
        return (transform(features), True) if transform and transform.renamer else (features, False)

    def _rows(
        self, file: Path, features: Features, known: Mapping[str, Column], first: int = 0, shared: bool = False
    ) -> Batch:
        """A row that has no path of its own is called FILE:NUMBER, counted from 0."""
        count = len(features)
        texts = {key: as_cells(column) for key, column in known.items()}
        return Batch(
            texts.get("path") or with_numbers(f"{as_text(str(file))}:", first, count),
            texts.get("sha256") or as_cells([""]).take(np.zeros(count, np.int8)),
            texts.get("status") or as_cells([Status.OK.value]).take(np.zeros(count, np.int8)),
            np.ones(count, bool),
            "path" in texts,
            *((features, True) if shared else self._after_names(features)),
        )

    def _check_features(self, file: Path, name: str, unnamed: bool = True) -> None:
        if self.model.features.name not in (name, "npz" if unnamed else name):
            raise InputError(
                f"This model was trained on {self.model.features.name} features, and {file} has {name} features."
            )

    def _check_shared(self, file: Path, space: FeatureSpace) -> None:
        self._check_features(file, space.name, unnamed=False)
        given, trained = space.transform or {}, self.model.features.transform or {}
        if any(given[key] != trained.get(key) for key in given) or space.columns != self.model.features.columns:
            needed = (
                f"rows transformed with the key {trained['key']} and its own settings"
                if trained
                else "untransformed rows"
            )
            raise InputError(f"{file} was transformed with the key {given.get('key')}, and this model takes {needed}.")

    def _of_archive(self, file: Path) -> Iterator[Batch]:
        from datamodules.io.archives import read_arrays, read_matrix
        from datamodules.transforms.sharing.description import shared_space

        if shared := shared_space(file):
            self._check_shared(file, shared)
        elif self._renamer():
            raise InputError("This model's transform needs the names of imports: give it EMBER records or executables.")
        known = read_arrays(file, [], optional=["features", "path", "sha256", "status"])
        if "features" in known:
            self._check_features(file, str(known.pop("features")))
        features = read_matrix(file, "X", "X_test", "X_train", is_raw=self.model.scaler.is_raw)
        texts = {key: array.astype(str).tolist() for key, array in known.items() if array.shape == (len(features),)}
        if "path" in texts:
            texts["path"] = list(map(as_text, texts["path"]))
        yield self._rows(file, features, texts, shared=bool(shared))

    def _of_records(self, file: Path) -> Iterator[Batch]:
        from datamodules.features.pe.ember_vector import NAMES
        from datamodules.features.pe.vectorize import record_batches

        first, name = 0, self.model.features.name
        for batch in record_batches([file], self.jobs, self._renamer(), name.endswith("_patched")):
            if not name.startswith("ember_v") or WIDTHS.get(name, math.inf) > batch["X"].shape[1]:
                self._check_features(file, NAMES[batch["X"].shape[1]])
            yield self._rows(file, batch["X"][:, : WIDTHS.get(name)], {"sha256": batch["sha256"]}, first)
            first += len(batch["X"])

    def _of_table(self, file: Path) -> Iterator[Batch]:
        from malfit.commands.table_rows import read_rows

        batch = self._rows(file, *read_rows(file, self.model, self.id, self.sheet))
        read = pc.equal(batch.status, Status.OK.value).to_numpy(zero_copy_only=False)
        yield batch if read.all() else replace(batch, read=read, features=batch.features[read])
