"""A user's own data, in whichever form it comes."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from datamodules import raw
from datamodules.errors import InputError
from datamodules.files import kind_of
from datamodules.io.archives import read_arrays, read_matrix
from datamodules.io.signatures import check_is_data
from datamodules.samples import FeatureSpace, Samples
from datamodules.sources import npz, table

if TYPE_CHECKING:
    from datamodules.transforms.sharing.transform import Renamer

_TABLE_OPTIONS = "id time drop labels text date_order families sheet header stray_cells no_label"


@dataclass(frozen=True)
class Source:
    """The command's options of the same names."""

    input: Path
    features: str | None = None
    labels: str | None = None
    label: str | None = None
    id: str | None = None
    time: str | None = None
    drop: list[str] | None = None
    size: int | None = None
    date_order: str | None = None
    text: list[str] | None = None
    families: str | None = None
    keep: list[str] | None = None
    sheet: str | None = None
    header: bool | None = None
    stray_cells: str = "refuse"
    no_label: list[str] | None = None

    def read(self, rename: "Renamer | None" = None, like: table.Layout | None = None) -> Samples:
        """`rename` is done to EMBER records. A table is read `like` a shared set, if one is given."""
        if not self.input.exists():
            raise InputError(f"There is no file or folder {self.input}.")
        path, kind = str(self.input), kind_of(self.input, expects_table=True)
        if rename and kind not in ("records", "folder"):
            raise InputError("This transform needs the names of imports: give it EMBER records or executables.")
        if kind == "folder":
            from datamodules.sources import executables, images

            labelling, features = (path, self.labels, self.label, self.id), self.features or "ember_v2"
            if features in (raw.RGB, raw.GREY):
                return images.read(*labelling, features, self.size or 224)
            return executables.read(*labelling, features, None, self.size or 2_000_000, rename)
        if kind == "records":
            from datamodules.features.pe.vectorize import write_vectors

            with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                write_vectors([self.input], Path(scratch, "vectors.npz"), rename=rename)
                return self._of_archive(Path(scratch, "vectors.npz"))
        if kind == "npz":
            return self._of_archive(self.input)
        if kind == "sample":
            check_is_data(self.input)
            raise InputError(f"{path} must be an .npz, a table, EMBER's .jsonl, or a folder of executables or images.")
        options = {key: getattr(self, key) for key in _TABLE_OPTIONS.split()}
        protocol = "given" if self.time is None else "months"
        return table.read(path, self.label, usual_labels=True, protocol=protocol, like=like, **options)

    def _of_archive(self, file: Path) -> Samples:
        arrays = read_arrays(file, [], optional=["y", "y_train", "features", "sharing"])
        if "sharing" in arrays:
            raise InputError(f"{file} is a shared set already. Give the data that it was made from.")
        if "y_train" in arrays or (arrays.get("y", np.array(-1)).astype(str) != "-1").any():
            samples = npz.read(str(file), features=self.features)
            if self.label not in (None, "family") or (self.label and samples.families is None):
                raise InputError(f"{file} has no labels called {self.label!r}.")
            return (
                replace(samples, labels=samples.families).labelled()
                if self.label and samples.families is not None
                else samples
            )
        features, space = read_matrix(file, "X"), FeatureSpace(str(self.features or arrays.get("features", "npz")))
        return Samples(space, features, np.full(len(features), -1), np.arange(len(features)))
