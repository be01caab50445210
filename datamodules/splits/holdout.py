"""Choosing test rows class by class, so that identical rows end on the same side."""

from dataclasses import dataclass

import numpy as np

from datamodules.quality.duplicates import grouped


@dataclass(frozen=True)
class Groups:
    """Sets of rows that must stay together. A group counts for the class of its first row in the source.

    Attributes:
        of_rows: For each class, the group of each of its rows.
        of_class: For each class, its groups in random order.
        sizes: The number of rows in each group.
    """

    of_rows: list[np.ndarray]
    of_class: list[np.ndarray]
    sizes: np.ndarray

    @classmethod
    def of(cls, members: list[np.ndarray], keys: np.ndarray | None) -> "Groups":
        """`members` has each class's rows in random order. Rows with equal `keys` are a group; without, each row is."""
        rows = np.concatenate(members)
        group, leads = np.arange(len(rows)), np.ones(len(rows), bool)
        if keys is not None:
            used = np.flatnonzero(np.bincount(rows))
            _, first, places = grouped(keys[used])
            of_row = np.empty(used[-1] + 1, int)
            of_row[used] = places
            group = of_row[rows]
            leads = used[first][group] == rows
        edges = np.cumsum(list(map(len, members)))[:-1]
        of_rows = np.split(group, edges)
        of_class = [own[flags] for own, flags in zip(of_rows, np.split(leads, edges), strict=True)]
        return cls(of_rows, of_class, np.bincount(group))

    def held_out(self, counts: np.ndarray) -> list[np.ndarray]:
        """Flag about `counts` of each class's rows. A group too large for that stays in training, where it can."""
        held = np.zeros(len(self.sizes), bool)
        for groups, rows, count in zip(self.of_class, self.of_rows, counts, strict=True):
            if len(groups) < 2 or not count:
                continue
            sizes = self.sizes[groups]
            wanted = count * sizes.sum() / len(rows)
            fits = sizes <= max(wanted, sizes.min())
            chosen = groups[fits][sizes[fits].cumsum() - sizes[fits] / 2 <= wanted]
            held[chosen if len(chosen) else groups[fits][:1]] = True
        return self._by_row(held)

    def fold(self, number: int, folds: int) -> list[np.ndarray]:
        """Flag the rows of one fold. Each class's groups are dealt in turn, the largest first."""
        dealt = np.concatenate([own[np.argsort(-self.sizes[own], kind="stable")] for own in self.of_class])
        held = np.zeros(len(self.sizes), bool)
        held[dealt[number::folds]] = True
        return self._by_row(held)

    def _by_row(self, held: np.ndarray) -> list[np.ndarray]:
        """Every class keeps a group for training."""
        for groups in self.of_rows:
            held[groups[-1]] &= not held[groups].all()
        return [held[groups] for groups in self.of_rows]
