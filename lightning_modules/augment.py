"""Augmentation for feature vectors: replace cells with values from their column's marginal."""

import torch
from torch import Tensor

from lightning_modules.cpu.replace import replace_cells


class Marginals:
    """Equation 3 of MORSE. Every replaced cell comes from its own, uniformly drawn, donor row.

    Args:
        features: All training rows.
        labels: With these, a row's donors are the rows of its class (appendix 10.7). Else all rows.
    """

    def __init__(self, features: Tensor, labels: Tensor | None = None) -> None:
        self.features = features
        self.groups = features.new_zeros(len(features), dtype=torch.long) if labels is None else labels
        self.donors = self.groups.argsort(stable=True)
        sizes = self.groups.bincount()
        self.spans = torch.stack([sizes.cumsum(0) - sizes, sizes], 1)

    def views(self, *parts: tuple[Tensor, float]) -> Tensor:
        """One batch of altered rows. Each part is row numbers and the share of their cells to replace."""
        sizes = [len(rows) for rows, _ in parts]
        batch = self.features.new_empty(sum(sizes), self.features.shape[1])
        fill = replace_cells if batch.is_cpu else replace_cells_in_bulk
        for (rows, share), out in zip(parts, batch.split(sizes), strict=True):
            fill(self.features, rows, share, self.donors, self.spans[self.groups[rows]], out)
        return batch


def replace_cells_in_bulk(
    table: Tensor, rows: Tensor, share: float, donors: Tensor, spans: Tensor, out: Tensor
) -> None:
    """`replace_cells` for a GPU: it draws for every cell, so shapes are fixed and nothing synchronises."""
    picks = torch.randint(2**62, out.shape, device=out.device) % spans[:, 1:] + spans[:, :1]
    replaced = torch.rand(out.shape, device=out.device) < share
    torch.gather(table, 0, torch.where(replaced, donors[picks], rows[:, None]), out=out)
