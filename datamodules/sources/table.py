"""A user's own CSV or Parquet file: a label column, and numbers in the others."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from datamodules.errors import InputError
from datamodules.files import existing_file
from datamodules.labels import as_labels
from datamodules.samples import FeatureSpace, Samples
from datamodules.tables import Table

log = logging.getLogger(__name__)

_ROW_INDEX = re.compile(r"|Unnamed: 0|__index_level_0__")  # What pandas and R call it.
_ADVICE = " If it is no feature, leave it out with 'data.drop=[NAME]', data.id=NAME or data.time=NAME."


def read(
    path: str | None,
    label: str | None,
    id: str | None = None,
    time: str | None = None,
    drop: Sequence[str] | str = (),
    usual_labels: bool = False,
    protocol: str = "given",
) -> Samples:
    """Every column is a feature but `label`, `id`, `time`, those in `drop` and a saved row index.

    With `usual_labels`, a missing `label` is looked for under the usual headings. `time` is read only if
    the `protocol` is months.
    """
    table = Table(existing_file("data.path", path))
    if usual_labels:
        label = table.choose("--label", label, ["label", "class", "family"])
    if label is None:
        raise InputError(f"Name the column of {table.file} that holds the labels, with data.label=NAME.")
    dropped = drop if isinstance(drop, Sequence) and not isinstance(drop, str) else [drop]
    others = {table.column(str(name)) for name in (label, id, time, *dropped) if name is not None}
    for name in set(filter(_ROW_INDEX.fullmatch, table.columns)) - others:
        log.warning("Column %r is taken for a row index, and is no feature.", name)
        others.add(name)
    if not (columns := [name for name in table.columns if name not in others]):
        raise InputError(f"{table.file} has no column left to use as a feature.")
    ids = np.arange(table.row_count) if id is None else table.text(str(id))
    months = table.months(str(time)) if time is not None and protocol == "months" else None
    features = table.numbers(columns, gaps=True, advice=_ADVICE)
    return Samples(
        FeatureSpace("table", columns, gaps=True), features, as_labels(table.names(str(label))), ids, months=months
    ).labelled()
