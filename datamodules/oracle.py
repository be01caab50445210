"""What a method may know under the monthly protocol: unlabelled rows, and the answers that it has paid for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from datamodules.labels.classes import numbered
from datamodules.quality.checksums import text_keys


@dataclass(frozen=True)
class Labelled:
    """Scaled features, class numbers and `family_codes`."""

    features: np.ndarray
    labels: np.ndarray
    families: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray | slice) -> "Labelled":
        return Labelled(self.features[rows], self.labels[rows], self.families[rows])

    def __add__(self, other: "Labelled") -> "Labelled":
        return Labelled(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


class Month:
    """One month's scaled rows in random order, and the oracle that labels a limited number of them.

    Attributes:
        number: Months since training, from 0.
        name: Such as 2020-03.
        rng: This month's random stream, which depends on the seed and `number` alone.
        training_rows: Gives the first training rows, and flags those whose labels are corrections.
        asked: One flag for each row.
    """

    def __init__(self, number: int, rng: np.random.Generator, hidden: Labelled, budget: int, name: str = "") -> None:
        self.number, self.name, self.rng, self.features = number, name, rng, hidden.features
        self.training_rows: Callable[[], tuple[Labelled, np.ndarray | None]]
        self.asked = np.zeros(len(hidden), bool)
        self.__hidden, self.__budget = hidden, budget

    @property
    def labels_left(self) -> int:
        return self.__budget - int(self.asked.sum())

    def ask(self, rows: np.ndarray) -> Labelled:
        """These rows with their answers. One whose class was not in training is paid for, and left out."""
        if (wanted := len(np.unique(rows[~self.asked[rows]]))) > self.labels_left:
            raise ValueError(f"{wanted} labels were asked for, and labels_per_month leaves {self.labels_left}.")
        self.asked[rows] = True
        return self.__hidden[rows[self.__hidden.labels[rows] >= 0]]


def shuffled(seed: int, number: int, rows: int) -> tuple[np.random.Generator, np.ndarray]:
    """A month's random stream, and the order in which a method gets its rows."""
    rng = np.random.default_rng([seed, 1 + number])
    return rng, rng.permutation(rows)


def with_mistakes(
    true: Labelled, known_labels: np.ndarray, known_families: np.ndarray, rate: float, rng: np.random.Generator
) -> Labelled:
    """Each row has that chance of the label and family of a random known row of another class."""
    labels, families, wrong = true.labels.copy(), true.families.copy(), rng.random(len(true)) < rate
    for label in np.unique(true.labels[wrong & (true.labels >= 0)]):
        rows = wrong & (true.labels == label)
        if len(others := np.flatnonzero(known_labels != label)):
            donors = rng.choice(others, rows.sum())
            labels[rows], families[rows] = known_labels[donors], known_families[donors]
    return Labelled(true.features, labels, families)


def family_codes(names: np.ndarray) -> np.ndarray:
    """A number for each name. Numbering them in order would tell a method which other names exist."""
    spellings, numbers = numbered(names)
    return (text_keys(spellings.tolist()) >> 1).astype(np.int64)[numbers]
