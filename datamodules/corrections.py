"""Analysts' corrections, from edited copies of `suspects.csv`."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from datamodules.errors import InputError
from datamodules.files import existing_file
from datamodules.folding import class_key, finder, id_key
from datamodules.inert import printable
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
                name = printable(splits.train.ids[row])
                raise InputError(f"{table.file} and an earlier correction differ on the id {name}. Mend one.")
            labels[row], trusted[row] = label, trusted[row] or is_edit
    log.info("%d labels are trusted, of which %d are changed.", trusted.sum(), (labels != splits.train.labels).sum())
    return replace(splits, train=replace(splits.train, labels=labels), trusted=trusted)


def _read(table: Table, splits: Splits) -> Iterator[tuple[int, int, bool]]:
    """Each training row, its class in the file, and whether that is in `corrected` or differs from the data's."""
    if not table.has("corrected") and not table.has("given"):
        raise InputError(f"{table.file} needs a column `corrected`, or the `given` of suspects.csv. {table.listing()}")
    in_train, in_test = (finder(side.ids, id_key) for side in (splits.train, splits.test))
    class_of = finder(splits.names[: splits.class_count], class_key)
    filled, given = (
        table.text(own) if table.has(own) else np.full(table.row_count, "") for own in ("corrected", "given")
    )
    names = np.where(filled == "", given, filled)
    if splits.names.dtype.kind != "U":
        names = np.where(names == "", "", as_labels(names).astype(str))
    edits = skipped = 0
    for name, family, stated in zip(table.text("id").tolist(), names.tolist(), filled != "", strict=True):
        if not family:
            continue
        rows, tested = in_train(name), in_test(name)
        if tested and table.has("predicted"):  # A copy of predictions.csv, where row numbers are those of X_test.
            rows = []
        if len(rows) > 1 or not (rows or tested):
            problem = "several training rows have" if rows else "no row has"
            raise InputError(
                f"{table.file}: {problem} the id {name!r}. Has a spreadsheet changed it, or the data changed?"
            )
        if len(numbers := class_of(family)) != 1:
            raise InputError(
                f"{table.file}: {family!r}, for id {name!r}, is no family of this data. Add a new one to the data."
            )
        is_edit = stated or numbers[0] != (splits.train.labels[rows[0]] if rows else splits.test.labels[tested[0]])
        edits, skipped = edits + is_edit, skipped + (is_edit and not rows)
        if rows:
            yield rows[0], numbers[0], is_edit
    if not edits:
        raise InputError(f"{table.file} corrects nothing. Change a row's `given`, or fill a new column `corrected`.")
    if skipped:
        log.warning("%d corrections in %s are of test rows, which stay as they are.", skipped, table.file)
