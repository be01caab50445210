"""Augmentation for feature vectors: replace cells with values from their column's marginal."""

import torch
from torch import Tensor

from lightning_modules.kernels.replace import replace_cells

_MOST_DONORS, _FEWEST_PER_CLASS = 8192, 64
_MASKS, _MOST_DONOR_CELLS = 2**20, 2**28
_COLUMNS_AT_ONCE = 64


class Marginals:
    """Equation 3 of MORSE: x~ = m x + (1 - m) x-bar, where each cell of x-bar is drawn from its own column.

    Drawing cell by cell costs a random number and a cache miss for each, so the draws are made once.
    `donors` is a copy of the rows (a sample, when there are many) with every column shuffled on its
    own. A view takes a random donor as x-bar, and a random window of a million coin flips as m.

    Args:
        features: All training rows.
        labels: With these, columns are shuffled within each class, and a row's donors are those of
            its class (appendix 10.7).
    """

    def __init__(self, features: Tensor, seed: int, labels: Tensor | None = None) -> None:
        device = features.device
        self.features = features
        self.groups = torch.zeros(len(features), dtype=torch.long, device=device) if labels is None else labels
        sizes, most = self.groups.bincount(), min(_MOST_DONORS, _MOST_DONOR_CELLS // features.shape[1])
        self.counts = sizes.minimum((sizes * most // len(features)).clamp(min=min(_FEWEST_PER_CLASS, 1 + most // 16)))
        self.starts = self.counts.cumsum(0) - self.counts

        random = torch.Generator(device).manual_seed(seed)
        self._uniform = torch.rand(_MASKS + features.shape[1], generator=random, device=device)
        self._flips: dict[float, Tensor] = {}
        shuffled = torch.randperm(len(features), generator=random, device=device)
        members = shuffled[self.groups[shuffled].argsort(stable=True)]
        group = torch.repeat_interleave(self.counts)
        first, size = (sizes.cumsum(0) - sizes)[group, None], sizes[group, None]
        place = (torch.arange(len(group), device=device) - self.starts[group])[:, None]
        self.donors = features.new_empty(len(group), features.shape[1])
        for columns, out in zip(*(t.split(_COLUMNS_AT_ONCE, 1) for t in (features, self.donors)), strict=True):
            turn = torch.randint(2**31, (columns.shape[1],), generator=random, device=device)
            out.copy_(columns.gather(0, members[first + (place + turn) % size]))

    def views(self, *parts: tuple[Tensor, float]) -> Tensor:
        """One batch of altered rows. Each part is row numbers and the share of their cells to replace."""
        return self.made(*((self.picks(rows), share) for rows, share in parts))

    def picks(self, rows: Tensor, random: torch.Generator | None = None) -> Tensor:
        """Rows x 3: each row with a random donor and window."""
        group, draws = self.groups[rows], torch.randint(2**62, (2, len(rows)), generator=random, device=rows.device)
        return torch.stack([rows, self.starts[group] + draws[0] % self.counts[group], draws[1] % _MASKS], 1)

    def made(self, *parts: tuple[Tensor, float]) -> Tensor:
        """`views`, with `picks` in the place of row numbers."""
        sizes = [len(picks) for picks, _ in parts]
        batch = self.features.new_empty(sum(sizes), self.features.shape[1])
        fill = replace_cells if batch.is_cpu else replace_cells_with_torch
        for (picks, share), out in zip(parts, batch.split(sizes), strict=True):
            if share not in self._flips:
                self._flips[share] = self._uniform < share
            fill(self.features, self.donors, self._flips[share], picks, out)
        return batch


def replace_cells_with_torch(table: Tensor, donors: Tensor, flips: Tensor, picks: Tensor, out: Tensor) -> None:
    """`replace_cells` for a GPU."""
    masks = flips.unfold(0, table.shape[1], 1)
    torch.where(masks[picks[:, 2]], donors[picks[:, 1]], table[picks[:, 0]], out=out)
