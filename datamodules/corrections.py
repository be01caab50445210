"""Analysts' corrections, from edited copies of `suspects.csv`."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from datamodules.errors import InputError
from datamodules.files import existing_file
from datamodules.folding import folded
from datamodules.labels import as_labels
from datamodules.splits import Splits
from datamodules.tables import Table

log = logging.getLogger(__name__)


def corrected(splits: Splits, paths: Sequence[str] | str) -> Splits:
    """Set and trust the labels that the files give, the later file winning. Test labels are never altered."""
    labels, trusted = splits.train.labels.copy(), np.zeros(len(splits.train.labels), bool)
    for path in paths if isinstance(paths, list) else [paths]:
        table = Table(existing_file("data.corrections", path))
        if not (found := _read(table, splits)):
            raise InputError(
                f"{table.file} corrects nothing. Change a row's `given`, or fill a new column `corrected`."
            )
        labels[list(found)], trusted[list(found)] = list(found.values()), True
    log.info("%d labels are trusted, of which %d are changed.", trusted.sum(), (labels != splits.train.labels).sum())
    return replace(splits, train=replace(splits.train, labels=labels), trusted=trusted)


def _read(table: Table, splits: Splits) -> dict[int, int]:
    """Class numbers by training row: what is in `corrected`, or else a `given` that differs from the data's."""
    ids, counts = np.unique(own := splits.train.ids.astype(str), return_counts=True)
    row_of = {name: row for row, name in enumerate(own.tolist())}
    repeated, tested = set(ids[counts > 1].tolist()), set(splits.test.ids.astype(str).tolist())
    class_of = {folded(str(name)): number for number, name in enumerate(splits.names[: splits.class_count])}
    filled = table.text("corrected") if table.has("corrected") else np.full(table.row_count, "")
    names = np.where(
        filled == "", table.text("given") if table.has("given") or not table.has("corrected") else "", filled
    )
    if splits.names.dtype.kind != "U":
        names = np.where(names == "", "", as_labels(names).astype(str))
    found: dict[int, int] = {}
    skipped = 0
    for name, family, stated in zip(table.text("id").tolist(), names.tolist(), filled != "", strict=True):
        if not family or (name not in row_of and name in tested):
            skipped += bool(family)
            continue
        if name not in row_of or name in repeated:
            problem = "several training rows have" if name in repeated else "no row has"
            raise InputError(
                f"{table.file}: {problem} the id {name!r}. Has a spreadsheet changed it, or the data changed?"
            )
        if (number := class_of.get(folded(family))) is None:
            raise InputError(
                f"{table.file}: {family!r}, for id {name}, is no family of this data. Add a new one to the data."
            )
        if (stated or number != splits.train.labels[row_of[name]]) and found.setdefault(row_of[name], number) != number:
            raise InputError(f"{table.file} gives the id {name} two different labels.")
    if skipped:
        log.warning("%d rows of %s are test rows with this seed, and stay as they are.", skipped, table.file)
    return found
