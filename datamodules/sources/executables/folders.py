"""A folder of files, with labels from a table or from the names of its subfolders."""

import logging
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.features.extraction import extract_all
from datamodules.features.extractor import Extractor
from datamodules.features.inputs import as_text, list_inputs
from datamodules.files import existing_file
from datamodules.labels.classes import as_labels
from datamodules.labels.normalising import id_key
from datamodules.raw import RAW
from datamodules.samples import FeatureSpace, Samples
from datamodules.sources.table.label_columns import label_reader
from datamodules.stored_rows import StoredRows
from datamodules.tables import Table
from datamodules.tables.joining import ID_COLUMNS, by_id

log = logging.getLogger(__name__)


class LabelledFolder:
    """The arguments are the `data.*` settings of the same names. `released` reads labels as malfit 0.2 did.

    Attributes:
        files: Those to read, in name order.
    """

    def __init__(
        self, path: str | None, labels: str | None, label: str | None, id: str | None, released: bool = False
    ) -> None:
        if path is None or not (folder := Path(str(path)).expanduser()).is_dir():
            raise InputError(f"data.path={path} must be a folder.")
        self.folder = folder
        self.table = None if labels is None else Table(existing_file("data.labels", labels), header=released or None)
        files = list_inputs(sorted(entry for entry in folder.iterdir() if self.table or entry.is_dir()))
        hidden = {file for file in files if not self.table and f"{os.sep}." in os.sep + os.path.relpath(file, folder)}
        self.files = [file for file in files if file not in hidden]
        classes = Table.names if released else label_reader(len(self.files))
        self.answers = _answers(self.table, label, id, classes) if self.table else None
        if not self.files:
            raise InputError(
                f"{folder} has no subfolders with files. Make one for each class, or give a table of labels."
            )
        if not self.table and (loose := len(hidden) + sum(not entry.is_dir() for entry in folder.iterdir())):
            log.warning("Left out %d files that are hidden or in no subfolder.", loose)

    def read(self, extractor: Extractor, store: Path | None = None) -> tuple[Samples, np.ndarray]:
        """A row for each labelled file that gets features, and its status. Its id is its path. Copies are one row."""
        extraction = extract_all(self.files, extractor, None, store)
        counts = ", ".join(f"{count} {status}" for status, count in Counter(extraction.status.tolist()).items())
        if not (read := extraction.read).any():
            raise InputError(f"No file in {self.folder} gives {extractor.name} features: {counts}.")
        log.info("Files by status: %s", counts)
        paths = [as_text(os.path.relpath(file, self.folder)).replace(os.sep, "/") for file in self.files]
        ids, hashes = np.array(paths, "T")[read], extraction.sha256[read]
        if self.table and self.answers is not None:
            if not ((names := _matched(self.answers, ids, hashes)) != "").any():
                raise InputError(f"No row of {self.table.file} names a file in {self.folder} by SHA-256, path or name.")
        else:
            names = np.array([name.split("/")[0] for name in ids], str)
        space, labels, numbers = FeatureSpace(extractor.name), as_labels(names), np.arange(len(names))
        rows = Samples(space, numbers, labels, numbers).labelled().ids
        first: dict[str, int] = {}
        for row in rows.tolist():
            if labels[twin := first.setdefault(hashes[row], row)] != labels[row]:
                raise InputError(f"{ids[twin]} and {ids[row]} have the same content and different labels. Remove one.")
        if copies := len(rows) - len(first):
            log.warning("Left out %d copies of other files, which could be both trained and tested on.", copies)
        features = StoredRows.joining([extraction.X]) if extractor.name in RAW else extraction.X
        kept = np.array(list(first.values()), int)
        return Samples(space, features, labels, ids).take(kept), extraction.status[read][kept]


def _answers(
    table: Table, label: str | None, id: str | None, classes: Callable[[Table, str], np.ndarray]
) -> dict[str, str]:
    key = table.choose("data.id", id, ID_COLUMNS)
    return by_id(table, key, classes(table, table.choose("data.label", label, ["label", "family"])))


def _matched(answers: dict[str, str], ids: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Each file's label, by its hash, path, name or name without the ending. "" where the table has none."""
    names, used = [], dict[str, tuple[str, str]]()
    for path, sha256 in zip(ids.tolist(), hashes.tolist(), strict=True):
        keys = (key for key in map(id_key, [sha256, path, Path(path).name, Path(path).stem]) if key in answers)
        if (key := next(keys, "")) and (twin := used.setdefault(key, (path, sha256)))[1] != sha256:
            raise InputError(f"The label for {key} fits both {twin[0]} and {path}. Label them by path or SHA-256.")
        names.append(answers.get(key, ""))
    if missing := len(answers.keys() - used.keys()):
        log.warning(
            "%d labels name no file that could be read, such as %r.", missing, min(answers.keys() - used.keys())
        )
    return np.array(names, str)
