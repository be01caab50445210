"""Analysts' corrections, from edited copies of `suspects.csv`."""

import logging
from collections.abc import Iterator, Sequence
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
    """Set and trust the labels that the files give. Test labels are never altered."""
    labels, trusted = splits.train.labels.copy(), np.zeros(len(splits.train.labels), bool)
    for path in paths if isinstance(paths, list) else [paths]:
        table = Table(existing_file("data.corrections", path))
        for row, label, is_edit in _read(table, splits):
            if trusted[row] and labels[row] != label:
                raise InputError(
                    f"{table.file} and an earlier correction differ on the id {splits.train.ids[row]}. Mend one."
                )
            labels[row], trusted[row] = label, trusted[row] or is_edit
    log.info("%d labels are trusted, of which %d are changed.", trusted.sum(), (labels != splits.train.labels).sum())
    return replace(splits, train=replace(splits.train, labels=labels), trusted=trusted)


def _read(table: Table, splits: Splits) -> Iterator[tuple[int, int, bool]]:
    """Each training row, its class in the file, and whether that is in `corrected` or differs from the data's."""
    ids, counts = np.unique(own := splits.train.ids.astype(str), return_counts=True)
    row_of = {name: row for row, name in enumerate(own.tolist())}
    repeated, tested = (
        set(ids[counts > 1].tolist()),
        dict(zip(splits.test.ids.astype(str).tolist(), splits.test.labels.tolist(), strict=True)),
    )
    class_of = {folded(str(name)): number for number, name in enumerate(splits.names[: splits.class_count])}
    filled = table.text("corrected") if table.has("corrected") else np.full(table.row_count, "")
    names = np.where(
        filled == "", table.text("given") if table.has("given") or not table.has("corrected") else "", filled
    )
    if splits.names.dtype.kind != "U":
        names = np.where(names == "", "", as_labels(names).astype(str))
    edits = skipped = 0
    for name, family, stated in zip(table.text("id").tolist(), names.tolist(), filled != "", strict=True):
        if not family:
            continue
        if name in repeated or not (name in row_of or name in tested):
            problem = "several training rows have" if name in repeated else "no row has"
            raise InputError(
                f"{table.file}: {problem} the id {name!r}. Has a spreadsheet changed it, or the data changed?"
            )
        if (number := class_of.get(folded(family))) is None:
            raise InputError(
                f"{table.file}: {family!r}, for id {name}, is no family of this data. Add a new one to the data."
            )
        is_edit = stated or number != (splits.train.labels[row_of[name]] if name in row_of else tested[name])
        edits, skipped = edits + is_edit, skipped + (is_edit and name not in row_of)
        if name in row_of:
            yield row_of[name], number, is_edit
    if not edits:
        raise InputError(f"{table.file} corrects nothing. Change a row's `given`, or fill a new column `corrected`.")
    if skipped:
        log.warning("%d corrections in %s are of test rows, which stay as they are.", skipped, table.file)
