"""A user's own table: a column of labels, here or in a second table, and features in the others."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from datamodules.constraints import as_list
from datamodules.errors import InputError, check_choice
from datamodules.files import existing_file
from datamodules.quality.advice import Advice
from datamodules.samples import FeatureSpace, Samples
from datamodules.sources.table.label_columns import Names, given_and_clean, joined_column, label_reader
from datamodules.tables import Table, features
from datamodules.tables.cells import UNNAMED
from datamodules.tables.joining import ID_COLUMNS
from datamodules.transforms.text_columns import one_hot

log = logging.getLogger(__name__)

Layout = tuple[FeatureSpace, Callable[[str], str]]
_USUAL_LABELS = ("label", "class", "family")


def read(
    path: str | None,
    label: str | None,
    id: str | None = None,
    time: str | None = None,
    drop: Names = (),
    usual_labels: bool = False,
    protocol: str = "given",
    *,
    train_months: object = None,
    labels: str | None = None,
    clean_label: str | None = None,
    families: str | None = None,
    text: Names = (),
    date_order: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    stray_cells: str = "refuse",
    no_label: Names = None,
    like: Layout | None = None,
    released: bool = False,
) -> Samples:
    """The arguments are the `data.*` settings of the same names. A column that none names is a feature.

    With `usual_labels`, a missing `label` is looked for under the usual headings. `time` is read only if months
    are chosen. `like` is a shared set whose features the rows must have, and what keyed its names.
    `released` gives the rows and labels that malfit 0.2 read, which its runs need to go on.
    """
    check_choice("data.header", header, [None, True, False])
    check_choice("data.stray_cells", stray_cells, ["refuse", "missing"])
    table = Table(existing_file("data.path", path), sheet, released or header)
    answers = table if labels is None else Table(existing_file("data.labels", labels), header=released or None)
    if usual_labels or answers is not table:
        label = answers.choose("--label" if usual_labels else "data.label", label, _USUAL_LABELS)
    if label is None:
        raise InputError(
            f"Name the column of {table.file} that holds the labels, with data.label=NAME. {table.listing()}"
        )
    if answers is not table:
        id = table.choose("data.id", id, ID_COLUMNS)
    if (dated := protocol == "months" or train_months is not None) and time is None:
        raise InputError(f"Choosing months needs dates. Name their column in {table.file} with data.time=NAME.")
    if answers is not table:
        answers.column(str(label))
    about = [str(name) for name in (label, time, clean_label, families) if name is not None]
    no_features = [name for name in about if table.has(name) or not answers.has(name)] + as_list(id)
    table.find([*no_features, *as_list(drop), *as_list(text)])
    table.expect(no_features)
    columns = _feature_columns(table, [*no_features, *as_list(drop)])
    table.watch(beside=set(columns))
    if like:
        rows = features.Matching(table, *like).samples()
        if len(columns) != len(features.source_columns(rows.space)):
            raise InputError(
                f"{table.file} has columns of other names than the shared set. Leave them out with --drop."
            )
    else:
        texts, advice = set(table.find(as_list(text))) & set(columns), Advice(as_list(drop), usual_labels)
        rows = features.learn(table, columns, texts, stray_cells == "missing", advice)
    ids = np.arange(table.row_count) if id is None else table.text(str(id))
    column = partial(joined_column, table, answers, str(id))
    classes = Table.names if released else label_reader(table.row_count, no_label)
    names, last = column(label, classes), table.row_count - 1
    for name, total_rows in table.total_words.items():
        if total_rows == [last] and (names[last] or name in table.find(as_list(id))) and not released:
            raise features.totals_error(table, last, name)
    given, clean = given_and_clean(names, None if clean_label is None else column(clean_label, classes), released)
    samples = replace(
        rows,
        labels=given,
        ids=ids,
        families=None if families is None else column(families, classes),
        months=column(time, partial(Table.months, order=date_order)) if dated else None,
        clean_labels=clean,
    )
    samples = (one_hot(samples)[0] if released else samples).labelled()
    if not len(samples.labels):
        raise InputError(f"No row of {table.file} has a label in column {label!r}.")
    return samples


def _feature_columns(table: Table, others: Sequence[str]) -> list[str]:
    left_out = set(map(table.column, others))
    for name in set(filter(UNNAMED.fullmatch, table.columns)) - left_out:
        log.warning("Column %r is taken for a row index or notes, and is no feature.", name)
        left_out.add(name)
    if not (columns := [name for name in table.columns if name not in left_out]):
        raise InputError(f"{table.file} has no column left to use as a feature.")
    return columns
