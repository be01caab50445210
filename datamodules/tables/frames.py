"""A pandas, Polars or Arrow table in memory, as a model's features. Neither pandas nor Polars is imported."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.quality.advice import Advice
from datamodules.samples import FeatureSpace, Samples
from datamodules.tables.cells import Cells
from datamodules.tables.features import Matching, learn
from datamodules.tables.table import Table


def frame_rows(frame: Any, space: FeatureSpace, keyed: Callable[[str], str] | None) -> np.ndarray:
    """The features of `space`, by name where both have names, and else by position. `keyed` made its names."""
    names = _names(frame)
    numbers = list(map(str, range(len(names))))
    is_numbered = [name.removeprefix("column_") for name in names] == numbers  # By pandas or Polars.
    if not space.columns or (is_numbered and len(names) == len(space.columns)):
        if (rows := np.asarray(frame)).dtype.kind in "biuf":
            return rows
        if not (space.texts and set(names) >= set(space.texts)):  # Else its training table had no header either.
            names, space, keyed = numbers, replace(space, columns=numbers, texts=None), None
    assert space.columns is not None
    if not len(frame):
        return np.empty((0, len(space.columns)), np.float32)
    if set(names) >= set(space.columns):
        keyed = None
    if (present := set(map(keyed or str, names))) >= set(space.columns) and not present >= set(space.texts or ()):
        space = replace(space, texts=None)  # The flags of its text columns are made already.
    return Matching(_table(frame, names), space, keyed).matrix()


def frame_samples(frame: Any) -> Samples:
    """Its columns as features to train on, as those of a file would be."""
    return learn(_table(frame, names := _names(frame)), names, (), False, Advice())


def _names(frame: Any) -> list[str]:
    return list(map(str, frame.column_names if isinstance(frame, pa.Table | pa.RecordBatch) else frame.columns))


def _table(frame: Any, names: list[str]) -> Table:
    place_of = {name: place for place, name in enumerate(names)}

    def tiles(wanted: Sequence[str]) -> Iterator[tuple[int, pa.Table]]:
        yield 0, pa.table([_column(frame, place_of[name]) for name in wanted], names=wanted)

    return Table(Path("The table"), cells=Cells(names, len(frame), tiles))


def _column(frame: Any, place: int) -> pa.Array | pa.ChunkedArray:
    """With null for NaN, which would be a value in a column of text."""
    if hasattr(frame, "iloc"):
        try:
            return pa.array(frame.iloc[:, place], from_pandas=True)
        except (pa.ArrowException, TypeError, OverflowError):  # Cells of several types.
            return pa.array(frame.iloc[:, place].astype("string"), from_pandas=True)
    cells = frame.to_series(place).to_arrow() if hasattr(frame, "to_series") else frame.column(place)
    return pc.if_else(pc.is_nan(cells), None, cells) if pa.types.is_floating(cells.type) else cells
