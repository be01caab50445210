"""A table's labels: joined from a second table by id, and spelled alike."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from datamodules.constraints import as_list
from datamodules.errors import InputError
from datamodules.labels.classes import MISSING, as_labels, class_names, merged_truth, numbered, shortened, whole_number
from datamodules.labels.normalising import class_key, id_key
from datamodules.tables import Table
from datamodules.tables.joining import ID_COLUMNS, by_id

log = logging.getLogger(__name__)

Names = Sequence[str] | str | None


def label_reader(rows: int, no_label: Names = None) -> Callable[[Table, str], np.ndarray]:
    """Reads a column of labels or families, which are for this many rows."""
    missing = None if no_label is None else as_list(no_label)
    if missing and "None" in missing:  # Hydra reads null as None.
        missing.append("null")
    return partial(Table.names, meant=lambda names: shortened(class_names(names, missing), rows))


def joined_column(
    table: Table, answers: Table, id: str, name: object, read: Callable[[Table, str], np.ndarray]
) -> np.ndarray:
    """A value for each row of `table`: from `answers` if that has the column, with "" for a row that it lacks."""
    if answers is table or not answers.has(str(name)):
        return read(table, str(name))
    values = by_id(
        answers, answers.choose("data.id", id if answers.has(id) else None, ID_COLUMNS), read(answers, str(name))
    )
    keys = list(map(id_key, table.text(id).tolist()))
    if unused := values.keys() - set(keys):
        if len(unused) == len(values):
            raise InputError(f"No id in {answers.file}, such as {min(unused)!r}, is in column {id!r} of {table.file}.")
        log.warning("%d ids in %s name no row, such as %r.", len(unused), answers.file, min(unused))
    return np.array([values.get(key, "") for key in keys])


def given_and_clean(
    given: np.ndarray, clean: np.ndarray | None, released: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Both as numbers or both as names. Among numbers `NA` is no label. An empty clean label agrees with the given."""
    names = given if clean is None else np.concatenate([given, clean])
    spellings, numbers = numbered(names)
    if not released:
        spellings = np.array(merged_truth(spellings.tolist()))
    present = [text for text in spellings.tolist() if text.lower() not in MISSING]
    words = [text for text in present if not whole_number(text)]
    if len(present) - len(words) > max(1, len(words)):
        spellings = np.where(np.isin(spellings, present), spellings, "")
        if words:
            log.warning(
                "The labels are numbers, but %r is a class too. Clear such cells if they mean no label.", words[0]
            )
    usual = {class_key(text): text for text in [*spellings.tolist(), *np.intersect1d(spellings, given).tolist()]}
    labels = as_labels(np.array([usual[class_key(text)] for text in spellings.tolist()]))
    given, true = np.split(labels[numbers], [len(given)])
    blank = (spellings == "") | (labels.astype(str) == "")
    return given, None if clean is None else np.where(blank[numbers[len(given) :]], given, true)
