"""What `malfit.load` returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from datamodules import raw
from datamodules.errors import InputError, check_number
from datamodules.samples import FeatureSpace, compact
from datamodules.stored_rows import StoredRows
from datamodules.transforms.scaling import Scaler
from lightning_modules.saved import upgrade
from lightning_modules.saved.fit_result import Arrays, FitResult

if TYPE_CHECKING:
    from datamodules.transforms.sharing.transform import Transform

_ROWS_AT_ONCE, _CELLS_AT_ONCE = 2048, 2**26


@dataclass(frozen=True)
class Model:
    """A trained classifier that takes raw, unscaled features.

    Attributes:
        classes: Class names, in the order of `predict_proba`'s columns.
        features: The name of the feature set that it was trained on, and its columns if they had names.
        result: What predicts from the scaled rows.
    """

    classes: np.ndarray
    features: FeatureSpace
    scaler: Scaler
    result: FitResult
    transform: "Transform | None" = None

    @property
    def arrays(self) -> Arrays:
        return self.result.arrays

    def predict(self, features: ArrayLike, transformed: bool = False) -> np.ndarray:
        """The likeliest class of each row."""
        return self.classes[self.predict_proba(features, transformed).argmax(1)]

    def predict_proba(self, features: ArrayLike | StoredRows, transformed: bool = False) -> np.ndarray:
        """Rows x classes probabilities for rows x columns features, in the training data's column order.

        The columns of a pandas, Polars or Arrow table are found by name, as those of a file are.
        A model of transformed features transforms the rows with its key, unless they are `transformed` already.
        """
        row = np.dtype((np.float32, self.classes.shape))
        return self._by_block(self.result.probabilities, features, transformed, row)

    def unknown(self, features: ArrayLike | StoredRows, rate: float, transformed: bool = False) -> np.ndarray:
        """Flag the rows that are unlike any trained on, and with them about `rate` of those of known families."""
        check_number("The rate of unknown families", rate, 0, 1)
        if "ridge" not in self.result.spec or self.result.adapted:
            raise InputError(
                "Only a model of method=sift, outside an adapting monthly method, can tell an unknown family."
            )
        import torch

        flag = self.result.network(self.scaler.width).unknown
        return self._by_block(lambda rows: flag(torch.from_numpy(rows), rate), features, transformed, np.dtype(bool))

    def _by_block(
        self,
        work: Callable[[np.ndarray], np.ndarray],
        features: ArrayLike | StoredRows,
        transformed: bool,
        row: np.dtype,
    ) -> np.ndarray:
        """Small results that were kept would pin the freed memory of each block's large temporaries."""
        rows, done = self._rows(features, transformed), 0
        results = np.empty(rows.shape[:1], row)
        for block in self.scaled(rows, transformed):
            results[done : (done := done + len(block))] = work(block)
        return results

    def _rows(self, features: ArrayLike | StoredRows, transformed: bool) -> np.ndarray | StoredRows:
        if not hasattr(features, "columns"):
            return features if isinstance(features, StoredRows) else np.asarray(features)
        from datamodules.tables.frames import frame_rows

        if transformed and self.features.transform:  # Its columns are no longer those that have the names.
            return frame_rows(features, replace(self.features, columns=None), None)
        transform = self.needed_transform()
        return frame_rows(features, self.features, transform.keyed_name if transform else None)

    def scaled(
        self, features: ArrayLike | StoredRows, transformed: bool = False, keys: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """The rows as `result` takes them, a block at a time. `keys` are those of a state folder's stored vectors."""
        transform = None if transformed else self.needed_transform()
        if transform and transform.renamer:
            raise InputError(
                "This model's transform needs the names of imports: give records or files to malfit.predict."
            )
        rows = self._rows(features, transformed)
        if rows.shape[1:] != (width := transform.width if transform else len(self.scaler.used),):
            raise InputError(
                f"This model takes rows of {width} {self.features.name} features, but the input has shape {rows.shape}."
            )
        if self.scaler.is_raw and rows.dtype != raw.CELL:
            raise InputError("This model takes files. Give them to malfit.predict.")
        if isinstance(rows, np.ndarray) and not self.scaler.is_raw:
            rows = compact(
                rows, "The input", None if self.features.transform else self.features.columns, self.features.gaps
            )
        step = min(_ROWS_AT_ONCE, 1 + _CELLS_AT_ONCE // width)
        for start in range(0, len(rows), step):
            block = transform(rows[start : start + step]) if transform else rows[start : start + step]
            scaled = self.scaler(block)
            if upgrade.VERSION_1_KEYS in self.result.spec:
                upgrade.recall(scaled, block, self.scaler, self.arrays["answered"] if keys is None else keys)
            yield scaled

    def needed_transform(self) -> "Transform | None":
        """What must be done to new rows. It is an error if that takes a key which was not given."""
        if self.features.transform and not self.transform:
            raise InputError(
                f"This model was trained on transformed features, and needs the key {self.features.transform['key']} "
                "for new samples. Give it with --key FILE, or malfit.load(folder, key=FILE)."
            )
        return self.transform
