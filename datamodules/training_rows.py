"""The DataModule: scaled features and given labels, as tensors on the training device."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule

_MOST_RAW_CELLS = 2**32


class TrainingRows(LightningDataModule):
    """All that a method may see of the data. Clean labels and test rows are not in it.

    Attributes:
        families: On the CPU, a number for each row's family; its label where the data names none.
        trusted: On the CPU, flags the labels that an analyst has corrected or confirmed.
        plan: This epoch's batches of row numbers. The method sets it at the start of each epoch.
    """

    def __init__(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        class_count: int,
        families: np.ndarray | None = None,
        trusted: np.ndarray | None = None,
    ) -> None:
        super().__init__()
        self.features = torch.from_numpy(features)
        self.labels = torch.from_numpy(labels).long()
        self.families = self.labels if families is None else torch.from_numpy(families)
        self.trusted = torch.from_numpy(np.zeros(len(labels), bool) if trusted is None else trusted)
        self.class_count = class_count
        self.plan: Sequence[Any] = []

    def __len__(self) -> int:
        return len(self.labels)

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        """Move to `device`. Real-valued features become `dtype`; 0/1 features stay one byte a cell.

        Many raw rows stay in their mapped file, and move a batch at a time.
        """
        if self.features.dtype != torch.int16 or self.features.numel() < _MOST_RAW_CELLS:
            self.features = self.features.to(device, dtype if self.features.is_floating_point() else None)
        self.labels = self.labels.to(device)

    def gather(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The features and given labels of `rows`."""
        features = self.features.index_select(0, rows.to(self.features.device))
        return features.to(rows.device), self.labels.index_select(0, rows)

    def train_dataloader(self) -> "_Steps":
        return _Steps(self)


class _Steps:
    """Yields the number of each step in the epoch's plan.

    Lightning takes a loader's first item before the epoch has begun, and after a resume even before
    it knows which epoch that is. Step 0 always exists, so the plan is not looked at until the second.
    """

    def __init__(self, data: TrainingRows) -> None:
        self.data = data

    def __iter__(self) -> Iterator[int]:
        yield 0
        yield from range(1, len(self.data.plan))
