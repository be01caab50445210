"""A source once it is divided into training and test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from datamodules.samples import FeatureSpace
from datamodules.stored_rows import Features, stored


@dataclass(frozen=True)
class Rows:
    """One side of a split: raw features, class numbers, ids, and `family_codes` if the source names families."""

    features: Features
    labels: np.ndarray
    ids: np.ndarray
    families: np.ndarray | None = None

    def select(self, rows: np.ndarray | slice) -> "Rows":
        """These rows, with their features unread."""
        families = None if self.families is None else self.families[rows]
        return Rows(stored(self.features).select(rows), self.labels[rows], self.ids[rows], families)

    def take(self, rows: np.ndarray) -> "Rows":
        """These rows. Features that are in memory are copied, and others stay unread."""
        own = self.select(rows)
        return replace(own, features=own.features[:]) if isinstance(self.features, np.ndarray) else own


@dataclass(frozen=True)
class Period:
    """A month after training: its name, validation or test, and its rows of `Splits.test`."""

    name: str
    split: str
    rows: slice


@dataclass(frozen=True)
class Splits:
    """All that a run knows about its data. A method gets `train` and `class_count` alone.

    Attributes:
        names: Class names by number. Those from `class_count` on are in no training row, so the
            model cannot predict them.
        clean: The true class of each training row, where it is known.
        rare: One flag per name.
        layout, contents: The source's `layout_key`, and the training rows' `row_keys` in it.
        months: Under the monthly protocol, each month after training. `test` then has the rows of all.
        detection: Under that protocol, whether the classes are benign and malware, in this order.
        watched: Flags the test rows of `data.family`.
        trusted: Flags the training labels that come from `data.corrections`.
        uncorrected: The training labels before those.
        validation: Rows held out of training, with their given labels.
    """

    space: FeatureSpace
    train: Rows
    test: Rows
    names: np.ndarray
    class_count: int
    clean: np.ndarray | None
    rare: np.ndarray
    layout: int
    contents: np.ndarray
    months: Sequence[Period] = ()
    detection: bool = False
    watched: np.ndarray | None = None
    trusted: np.ndarray | None = None
    uncorrected: np.ndarray | None = None
    validation: Rows | None = None

    def of_test_months(self) -> "Splits":
        """Without the validation months, and no longer divided by month."""
        start = next((period.rows.start for period in self.months if period.split == "test"), 0)
        return replace(self, test=self.test.select(slice(start, None)), months=[])
