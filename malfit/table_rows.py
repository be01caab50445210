"""A table's rows as a trained model takes them."""

from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.tables import Table
from datamodules.tables.features import matched
from lightning_modules.saved_model import Model


def read_rows(file: Path, model: Model, id: str | None) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The model's columns, found by name; and any `path` and `sha256`. The column `id` stands for `path`."""
    if model.features.columns is None:
        raise InputError(f"This model's {model.features.name} features have no names to find among {file}'s columns.")
    table, transform = Table(file), model.needed_transform()
    known = {key: key for key in ("path", "sha256") if table.has(key)} | ({"path": id} if id else {})
    table.expect(known.values())
    features = matched(table, model.features, transform.keyed_name if transform else None)
    return features, {key: table.text(name) for key, name in known.items()}
