"""What keeps the copies of a method in agreement under DDP. With one process, nothing is done."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Replicas:
    """This process's rank among `count`. Every rank holds all rows and plans the same batches."""

    rank: int = 0
    count: int = 1

    def share(self, batch: Any) -> Any:
        """This rank's rows of a batch, or of each part of one. All take the whole of a batch too small to divide."""
        if isinstance(batch, tuple):
            return tuple(map(self.share, batch))
        return batch[self.rank :: self.count] if len(batch) >= 2 * self.count else batch

    def total(self, value: Tensor) -> Tensor:
        """The sum over ranks, which is the same on each."""
        if self.count > 1:
            distributed.all_reduce(value := value.clone())
        return value

    def mean(self, value: Tensor) -> Tensor:
        """The mean over ranks."""
        return self.total(value) / self.count if self.count > 1 else value

    def divided(self, work: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        """`work(rows)`, which has a line for each row. The ranks divide the rows, and all get one result."""
        own = work(rows.tensor_split(self.count)[self.rank])
        if self.count == 1:
            return own
        whole = own.new_zeros(len(rows), *own.shape[1:])
        whole.tensor_split(self.count)[self.rank].copy_(own)
        return self.total(whole)

    def highest(self, number: int, device: torch.device) -> int:
        """Of the ranks' numbers."""
        return int(self.divided(lambda _: torch.tensor([number], device=device), torch.empty(self.count)).max())

    def of_first(self, value: Tensor) -> Tensor:
        """Rank 0's value."""
        return self.total(value * (self.rank == 0)) if self.count > 1 else value

    def merge_rows(self, before: Tensor, after: Tensor) -> Tensor:
        """Per-row state in which each row has the value from the rank that changed it."""
        changed = (after != before).reshape(len(after), -1).any(1).view(-1, *[1] * (after.ndim - 1)).to(after.dtype)
        ranks = self.total(changed)
        return torch.where(ranks > 0, self.total(after * changed) / ranks, before)
