"""Labels from a second table, by id."""

import numpy as np

from datamodules.errors import InputError
from datamodules.labels.normalising import id_key
from datamodules.tables.table import Table

ID_COLUMNS = ("sha256", "sha", "hash", "path", "file", "filename", "name", "id")


def by_id(table: Table, id: str, values: np.ndarray) -> dict[str, str]:
    """The values that are not empty, by the `id_key` of their rows' column `id`."""
    value_of: dict[str, str] = {}
    for key, value in zip(map(id_key, table.text(id).tolist()), values.tolist(), strict=True):
        if key and value and value_of.setdefault(key, value) != value:
            raise InputError(f"{table.file} labels {key!r} both {value_of[key]!r} and {value!r}.")
    return value_of
