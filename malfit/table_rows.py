"""A table's rows as a trained model takes them."""

from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.tables import Table
from lightning_modules.saved_model import Model


def read_rows(file: Path, model: Model, id: str | None) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The model's columns, found by name; and any `path` and `sha256`. The column `id` stands for `path`."""
    if model.features.columns is None:
        raise InputError(f"This model's {model.features.name} features have no names to find among {file}'s columns.")
    table, names = Table(file), model.features.columns
    if transform := model.needed_transform():
        by_key = {transform.keyed_name(name): name for name in table.columns}
        if missing := len(set(names) - by_key.keys()):
            raise InputError(f"{file} lacks {missing} of the {len(names)} columns that this model was trained on.")
        names = [by_key[name] for name in names]
    features = table.numbers([table.column(name) for name in names], model.features.gaps)
    known = {key: table.text(key) for key in ("path", "sha256") if table.has(key)}
    return features, known | ({"path": table.text(id)} if id else {})
