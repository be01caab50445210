"""Scaled features and given labels, as tensors on the training device."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

_MOST_RAW_CELLS = 2**32


class TrainingRows:
    """All that a method may see of the data. Clean labels and test rows are not in it.

    Attributes:
        families: On the CPU, a number for each row's family, if the data names families.
        trusted: On the CPU, flags the labels that an analyst has corrected or confirmed.
        plan: This epoch's batches of row numbers. The method sets it at the start of each epoch.
    """

    def __init__(
        self,
        features: np.ndarray | torch.Tensor,
        labels: np.ndarray | torch.Tensor,
        class_count: int,
        families: np.ndarray | None = None,
        trusted: np.ndarray | None = None,
    ) -> None:
        self.features, self.labels = torch.as_tensor(features), torch.as_tensor(labels).long()
        self.families = None if families is None else torch.from_numpy(families)
        self.trusted = torch.from_numpy(np.zeros(len(labels), bool) if trusted is None else trusted)
        self.class_count = class_count
        self.plan: Sequence[Any] = []

    @classmethod
    def placeholder(cls, rows: int, width: int, is_raw: bool, class_count: int) -> "TrainingRows":
        """Zeros that take no memory, for a method that needs the data's shape and will load its weights."""
        features = torch.zeros(1, 1, dtype=torch.int16 if is_raw else torch.float32).expand(rows, width)
        return cls(features, torch.zeros(rows), class_count)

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


class PlannedSteps:
    """A training loader that yields the number of each step in a method's `data.plan`.

    Lightning takes a loader's first item before the epoch has begun, and after a resume even before
    it knows which epoch that is. Step 0 always exists, so the plan is not looked at until the second.
    """

    def __init__(self, method: Any) -> None:
        self.method = method

    def __iter__(self) -> Iterator[int]:
        yield 0
        yield from range(1, len(self.method.data.plan))
