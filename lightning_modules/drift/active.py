"""Active learning by uncertainty: the baseline of MORPH's section 6.3."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from datamodules.errors import check_number, check_whole
from datamodules.oracle import Month
from lightning_modules.drift.static import Static, Update


@dataclass(kw_only=True)
class Active(Static):
    """Each month, buy labels for the rows with the lowest max_k p_k, and learn from all labelled rows.

    A classical learner is fitted again. A network is fine-tuned, for which the paper gives no settings:
    here an epoch has every bought row `repeats` times and a new sample of `replay_rows` initial rows.
    """

    buys_labels: ClassVar[bool] = True
    lr: float
    epochs: int
    replay_rows: int | None
    repeats: int

    def __post_init__(self) -> None:
        check_number("method.lr", self.lr, 0)
        check_whole("method.epochs", self.epochs, 1)
        check_whole("method.repeats", self.repeats, 1)
        if self.replay_rows is not None:
            check_whole("method.replay_rows", self.replay_rows, 2)

    def adapt(self, month: Month, chances: np.ndarray) -> Update:
        if month.labels_left:
            wanted = np.argsort(-self.worth(month, chances), kind="stable")[: month.labels_left]
            self.bought += month.ask(wanted)
            self.learn(month.rng)
        return Update()

    def worth(self, month: Month, chances: np.ndarray) -> np.ndarray:
        """How much each row's label is wanted."""
        return -chances.max(1)

    def learn(self, rng: np.random.Generator) -> None:
        """Update the model, now that more rows are labelled."""
        if self.model.kind != "network":
            self.model.refit(self.trusted, rng)
            return
        replayed = self.initial[rng.permutation(len(self.initial))[: self.replay_rows]]
        rows = replayed + self.bought[np.arange(len(self.bought)).repeat(self.repeats)]
        self.model.train(rows, rng, self.lr, self.epochs, self.lesson())

    def lesson(self) -> Any:
        """Makes the LightningModule that fine-tunes a network. None is plain cross-entropy."""
