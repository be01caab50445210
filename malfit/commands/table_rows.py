"""A table's rows as a trained model takes them."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.features.inputs import Status
from datamodules.io.csv_files import Column, as_cells
from datamodules.tables import Table
from datamodules.tables.features import Matching, source_columns
from lightning_modules.saved.model import Model

log = logging.getLogger(__name__)


def read_rows(
    file: Path, model: Model, id: str | None, sheet: str | None = None
) -> tuple[np.ndarray, dict[str, Column]]:
    """The model's columns, found by name; each row's `status`; and any `path` and `sha256`. `id` stands for `path`."""
    if model.features.columns is None:
        raise InputError(f"This model's {model.features.name} features have no names to find among {file}'s columns.")
    table, transform = _opened(file, sheet, source_columns(model.features)), model.needed_transform()
    known = {key: key for key in ("path", "sha256") if table.has(key)} | ({"path": id} if id else {})
    table.expect(known.values())
    matching = Matching(table, model.features, transform.keyed_name if transform else None)
    features, totals = matching.matrix_and_totals()
    rows, columns = matching.blanks(features)
    rows[totals] = False
    if totals:
        log.warning("%s: %d rows hold totals, and get no verdict. Their status is `total`.", file, len(totals))
    if rows.any():
        log.warning("%s: %d rows have no value in any feature. Their status is `empty`.", file, rows.sum())
    if columns:
        listed = ", ".join(map(repr, columns[:20])) + ", ..." * (len(columns) > 20)
        log.warning("%s: %d columns are empty in every row, which may change verdicts: %s", file, len(columns), listed)
    codes = rows.astype(np.int8)
    codes[totals] = 2
    status = as_cells([Status.OK.value, Status.EMPTY.value, "total"]).take(codes)
    return features, {key: table.cells(name) for key, name in known.items()} | {"status": status}


def _opened(file: Path, sheet: str | None, needed: list[str]) -> Table:
    """A first row of numbers may be data or a header. Where the model's columns are numbers, they tell which."""
    for header in (None, True, False) if all(map(str.isdecimal, needed)) else ():
        with suppress(InputError):
            if 2 * sum(map((table := Table(file, sheet, header)).has, needed)) > len(needed):
                break
    else:
        table = Table(file, sheet)
    if not table.has_header:
        log.warning("%s has no header, so its columns must stand where they stood in training.", file)
    return table
