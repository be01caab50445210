"""A table's rows as a trained model takes them."""

import logging
from pathlib import Path

import numpy as np

from datamodules.csv_files import Column, as_cells
from datamodules.errors import InputError
from datamodules.features.inputs import Status
from datamodules.tables import Table
from datamodules.tables.features import blanks, matched
from lightning_modules.model import Model

log = logging.getLogger(__name__)


def read_rows(file: Path, model: Model, id: str | None) -> tuple[np.ndarray, dict[str, Column]]:
    """The model's columns, found by name; each row's `status`; and any `path` and `sha256`. `id` stands for `path`."""
    if model.features.columns is None:
        raise InputError(f"This model's {model.features.name} features have no names to find among {file}'s columns.")
    table, transform = Table(file), model.needed_transform()
    known = {key: key for key in ("path", "sha256") if table.has(key)} | ({"path": id} if id else {})
    table.expect(known.values())
    keyed = transform.keyed_name if transform else None
    features = matched(table, model.features, keyed)
    rows, columns = blanks(table, model.features, features, keyed)
    if rows.any():
        log.warning("%s: %d rows have no value in any feature. Their status is `empty`.", file, rows.sum())
    if columns:
        listed = ", ".join(map(repr, columns[:20])) + ", ..." * (len(columns) > 20)
        log.warning("%s: %d columns are empty in every row, which may change verdicts: %s", file, len(columns), listed)
    status = as_cells([Status.OK.value, Status.EMPTY.value]).take(rows.view(np.int8))
    return features, {key: table.cells(name) for key, name in known.items()} | {"status": status}
