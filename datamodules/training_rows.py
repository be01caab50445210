"""The DataModule: scaled features and given labels, as tensors on the training device."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule


class TrainingRows(LightningDataModule):
    """All that a method may see of the data. Clean labels and test rows are not in it.

    A batch is a tensor of row numbers, which the method chooses and then gathers in one step.
    """

    def __init__(self, features: np.ndarray, labels: np.ndarray, class_count: int) -> None:
        super().__init__()
        self.features = torch.from_numpy(features)
        self.labels = torch.from_numpy(labels).long()
        self.class_count = class_count

    def __len__(self) -> int:
        return len(self.labels)

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        """Move to `device`. Real-valued features become `dtype`; 0/1 features stay one byte a cell."""
        self.features = self.features.to(device, dtype if self.features.is_floating_point() else None)
        self.labels = self.labels.to(device)

    def gather(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The features and given labels of `rows`."""
        return self.features.index_select(0, rows), self.labels.index_select(0, rows)

    def train_dataloader(self) -> "_Epochs":
        assert self.trainer is not None
        return _Epochs(self.trainer.lightning_module)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch  # It is made on the device.


class _Epochs:
    """Asks the method for its batches at the start of each epoch, as their number may change."""

    def __init__(self, method: Any) -> None:
        self.method = method

    def __iter__(self) -> Iterator[Any]:
        return iter(self.method.start_epoch())
