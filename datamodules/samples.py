"""The one type that every reader returns."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.stored_rows import Features, StoredRows, stored

log = logging.getLogger(__name__)

UNSAVED_TRANSFORM = "transformer output"  # The feature set behind a scikit-learn transformer, which no model can hold.
_BLOCK_CELLS = 2**19
_PER_ROW = ("labels", "ids", "families", "months", "clean_labels", "text_codes")


@dataclass(frozen=True)
class FeatureSpace:
    """What the columns mean, and whether a cell may be missing (NaN). A saved model records it.

    `transform` is set once the features are transformed: the key's fingerprint, the settings and the width before.
    `strays` says that a cell which is no number, in a column of numbers, is read as missing.
    `texts` has, for each column of text in a table, those of `columns` that flag its values.
    """

    name: str
    columns: list[str] | None = None
    generated: bool = False
    gaps: bool = False
    transform: dict[str, Any] | None = None
    texts: dict[str, list[str]] | None = None
    strays: bool = False


@dataclass(frozen=True)
class Samples:
    """Rows of one source. Every array has one entry per row.

    Attributes:
        features: Rows x columns, as `compact` returns them, or stored rows that give such arrays.
        labels: Whole numbers or names.
        ids: Row numbers or text, which may be of variable width (`StringDType`).
        families: Family names, "" for a row with none. None where `labels` are the families.
        months: "YYYY-MM".
        clean_labels: The true labels, where the source has them beside noisy ones.
        test: The source's own test rows, where it has a split.
        text_values: For each column of text that is not yet among the features, its sorted values. See `one_hot`.
        text_codes: Rows x those columns: the number of each cell's value, and -1 for an empty cell.
    """

    space: FeatureSpace
    features: Features
    labels: np.ndarray
    ids: np.ndarray
    families: np.ndarray | None = None
    months: np.ndarray | None = None
    clean_labels: np.ndarray | None = None
    test: "Samples | None" = None
    text_values: dict[str, list[str]] | None = None
    text_codes: np.ndarray | None = None

    def arrays(self) -> dict[str, np.ndarray]:
        """The per-row arrays that are present beside the features, by field name."""
        return {name: array for name in _PER_ROW if (array := getattr(self, name)) is not None}

    def take(self, rows: np.ndarray) -> "Samples":
        """These rows, without `test`. Taking all rows in order copies nothing."""
        if np.array_equal(rows, np.arange(len(self.labels))):
            return replace(self, test=None)
        taken: dict[str, Any] = {name: array[rows] for name, array in self.arrays().items()}
        features = self.features.select(rows) if isinstance(self.features, StoredRows) else self.features[rows]
        return replace(self, features=features, test=None, **taken)

    def whole(self) -> "Samples":
        """These rows and then those of `test`, as stored rows. No features are copied.

        Where both sides' ids are row numbers, those of `test` go on from the last of these, so that none repeats.
        """
        test = self.test
        if test and test.ids.dtype.kind == self.ids.dtype.kind == "i" and np.isin(test.ids, self.ids).any():
            test = replace(test, ids=test.ids + self.ids.max() + 1)
        return joined([self, test] if test else [self])

    def labelled(self, signs: bool = True) -> "Samples":
        """Without rows whose label is empty or, as in EMBER, -1. With `signs`, -1 and 1 alone are two classes."""
        mark = "" if self.labels.dtype.kind in "UT" else -1
        if signs and set(np.unique(self.labels).tolist()) == {-1, 1}:
            return self
        sides = []
        for side in filter(None, [self, self.test]):
            sides.append(side.take(np.flatnonzero(side.labels != mark)))
            if skipped := len(side.labels) - len(sides[-1].labels):
                log.warning("Left out %d unlabelled rows (label %r).", skipped, mark)
        return replace(sides[0], test=sides[1] if self.test else None)


def joined(parts: Sequence[Samples]) -> Samples:
    """The parts' rows end to end, with the arrays that all of them have. No features are copied."""
    if other := next((part for part in parts if part.space != parts[0].space), None):
        raise InputError(f"Rows of {parts[0].space.name} features cannot be joined with rows of {other.space.name}.")
    names = [name for name in _PER_ROW if all(name in part.arrays() for part in parts)]
    arrays: dict[str, Any] = {name: _end_to_end([getattr(part, name) for part in parts]) for name in names}
    features = stored(*(part.features for part in parts))
    return Samples(parts[0].space, features, text_values=parts[0].text_values, **arrays)


def _end_to_end(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """NumPy does not join text of variable width with bytes or numbers by itself."""
    has_text = any(array.dtype.kind == "T" for array in arrays)
    return np.concatenate([array.astype("T") for array in arrays] if has_text else arrays)


def row_blocks(features: Features) -> Iterator[slice]:
    """Slices of rows small enough that temporaries stay in the cache."""
    step = max(1, _BLOCK_CELLS // max(1, features.shape[1]))
    return (slice(start, start + step) for start in range(0, len(features), step))


def compact(features: np.ndarray, where: str, columns: list[str] | None = None, gaps: bool = False) -> np.ndarray:
    """Check a feature matrix, and return it as uint8 if it is all 0/1, else as float32. `gaps` allows NaN."""
    if features.ndim != 2 or features.dtype.kind not in "biuf":
        raise InputError(
            f"{where} must be numbers in rows and columns, but has shape {features.shape} and type {features.dtype}."
        )
    if all(is_binary(features[block]) for block in row_blocks(features)):
        return np.ascontiguousarray(features.view(np.uint8) if features.itemsize == 1 else features, np.uint8)
    with np.errstate(over="ignore"):
        floats = np.ascontiguousarray(features, np.float32)
    for block in row_blocks(floats):
        if not (finite := ~np.isinf(floats[block]) if gaps else np.isfinite(floats[block])).all():
            row, column = np.argwhere(~finite)[0] + (block.start, 0)
            raise InputError(
                f"{where} has {features[row, column]} in row {row}, column "
                f"{repr(columns[column]) if columns else column} (counted from 0). Features must not be "
                "NaN, infinite or beyond float32: fill in or remove such cells."
            )
    return floats


def is_binary(block: np.ndarray) -> bool:
    return bool(((block == 0) | (block == 1)).all())
