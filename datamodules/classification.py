"""The DataModule for training one classifier."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from datamodules.errors import InputError, check_whole
from datamodules.metrics.evaluation import Evaluation
from datamodules.preparation import Preparation, PreparedData, Source
from datamodules.splits.protocol import Protocol
from datamodules.splits.rows import Rows, Splits
from datamodules.tables.in_memory import as_samples, warn_of_leakage
from datamodules.training_rows import TrainingRows

_CELLS_AT_ONCE = 2**25


class ClassificationDataModule(LightningDataModule):
    """Splits a source into training, validation and test rows, and transforms their features.

    Its loaders give `(features, labels)`, with labels as numbers into `classes`. The features are float32 and
    unscaled, as a user's own would be: a method applies `scaler` itself.

    Args:
        source: `Samples`, or a function that reads them, such as `partial(table.read, "mine.csv", "family")`.
        protocol: How rows are split, and any imbalance and noise. By default a fifth is held out for testing.
        transform: A `FeatureTransformer`, or a scikit-learn transformer, which is fitted on the training rows.
        corrections: Edited copies of `suspects.csv`.
        keep: Columns that are meant although they leak the label. None skips that check.
        batch_size: Of the loaders. A malfit method draws its training batches itself, by its own `batch_size`.
    """

    def __init__(
        self,
        source: Source | PreparedData,
        protocol: Protocol | None = None,
        transform: Any = None,
        *,
        seed: int = 0,
        corrections: Sequence[str] = (),
        keep: Collection[str] | None = (),
        batch_size: int = 1024,
    ) -> None:
        super().__init__()
        check_whole("batch_size", batch_size, 1)
        self.source, self.batch_size = source, batch_size
        self.preparation = Preparation(
            protocol or Protocol(), transform=transform, seed=seed, corrections=corrections, keep=keep
        )

    @classmethod
    def from_arrays(
        cls, X: Any, y: Any, validation_share: float = 0.1, test_share: float = 0.2, seed: int = 0, **options: Any
    ) -> Self:
        """`X` is rows x columns: an array, a sparse matrix or a data frame. `options` are the constructor's."""
        protocol = Protocol(validation_share=validation_share, test_share=test_share)
        samples = as_samples(X, y)
        return cls(samples, protocol, seed=seed, **cls._checking(samples, options))

    @staticmethod
    def _checking(samples: Any, options: dict[str, Any]) -> dict[str, Any]:
        if samples.space.columns is not None or "keep" in options:
            return options
        warn_of_leakage(samples.space, samples.features, samples.labels)
        return options | {"keep": None}

    @cached_property
    def prepared(self) -> PreparedData:
        """The source is read when it is first needed."""
        return self.source if isinstance(self.source, PreparedData) else self.preparation(self.source)

    @property
    def splits(self) -> Splits:
        """`splits.test.ids` tells which rows of the source are tested, in the order of `trainer.predict`."""
        return self.prepared.splits

    @property
    def classes(self) -> np.ndarray:
        """Class names, in the order of a model's outputs."""
        return self.splits.names[: self.splits.class_count]

    def training_rows(self) -> TrainingRows:
        """What a method trains on."""
        splits, train = self.splits, self.splits.train
        features = self.prepared.scaler(train.features)
        return TrainingRows(features, train.labels, splits.class_count, train.families, splits.trusted)

    def test_metrics(self, probabilities: np.ndarray, train_probabilities: np.ndarray | None) -> dict[str, float]:
        """Those of `metrics.json`, for a model's probabilities on the test rows."""
        return Evaluation(self.splits, probabilities, train_probabilities).metrics

    def train_dataloader(self) -> Any:
        module = self.trainer and self.trainer.lightning_module
        if module and getattr(module, "plans_its_batches", False):
            return module.train_dataloader()
        return DataLoader(_Rows(self.splits.train, self), batch_size=self.batch_size, shuffle=True, collate_fn=tuple)

    def val_dataloader(self) -> Any:
        if self.splits.validation is None and self.trainer and self.trainer.state.fn == "validate":
            raise InputError("This data has no validation rows. Give it a validation_share.")
        return [] if self.splits.validation is None else self._in_order(self.splits.validation)

    def test_dataloader(self) -> DataLoader:
        if not len(self.splits.test.labels):
            raise InputError("This data has no test rows. Give it a test_share.")
        return self._in_order(self.splits.test)

    def predict_dataloader(self) -> DataLoader:
        return self.test_dataloader()

    def _in_order(self, rows: Rows) -> DataLoader:
        """Every rank gets every row: Lightning's own sampler would pad them, and change the scores."""
        size = min(self.batch_size, 1 + _CELLS_AT_ONCE // rows.features.shape[1])
        sampler: DistributedSampler = DistributedSampler(
            dataset := _Rows(rows, self, is_test=rows is not self.splits.validation),
            num_replicas=1,
            rank=0,
            shuffle=False,
        )
        return DataLoader(dataset, batch_size=size, sampler=sampler, collate_fn=tuple)


class _Rows(Dataset):
    """A batch is read in one call."""

    def __init__(self, rows: Rows, datamodule: ClassificationDataModule, is_test: bool = False) -> None:
        self.rows, self.datamodule, self.is_test = rows, datamodule, is_test

    def __len__(self) -> int:
        return len(self.rows.labels)

    def __getitem__(self, row: int) -> tuple[torch.Tensor, ...]:
        return tuple(part[0] for part in self.__getitems__([row]))

    def __getitems__(self, rows: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        features = torch.from_numpy(self.rows.features[(numbers := np.array(rows))])
        return features if features.dtype == torch.int16 else features.float(), torch.from_numpy(
            self.rows.labels[numbers]
        )
