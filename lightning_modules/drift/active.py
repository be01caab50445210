"""Active learning by uncertainty: the baseline of MORPH's section 6.3."""

from typing import Annotated

import numpy as np

from datamodules.constraints import Count, NonNegative, Range, configurable
from datamodules.oracle import Month
from lightning_modules.drift.static import Static, Update


@configurable
class Active(Static):
    """Each month, buy labels for the rows with the lowest max_k p_k, and learn from all labelled rows.

    A classical learner is fitted again. A network is fine-tuned, for which the paper gives no settings:
    here an epoch has every queried row `repeats` times and a new sample of `replay_rows` initial rows.
    """

    lr: NonNegative = 3e-4
    epochs: Count = 1
    replay_rows: Annotated[int, Range(2)] | None = 8192
    repeats: Count = 2

    buys_labels = needs_labels = True

    def adapt(self, month: Month, probabilities: np.ndarray) -> Update:
        if month.labels_left:
            wanted = np.argsort(-self.acquisition_scores(month, probabilities), kind="stable")[: month.labels_left]
            self.queried += month.ask(wanted)
            self.learn(month.rng)
        return Update()

    def acquisition_scores(self, month: Month, probabilities: np.ndarray) -> np.ndarray:
        """How much each row's label is wanted."""
        return -probabilities.max(1)

    def learn(self, rng: np.random.Generator) -> None:
        """Update the model, now that more rows are labelled."""
        if self.model.kind != "network":
            self.model.refit(self.trusted, rng)
            return
        replayed = self.initial[rng.permutation(len(self.initial))[: self.replay_rows]]
        rows = replayed + self.queried[np.arange(len(self.queried)).repeat(self.repeats)]
        self.model.learn_from(rows, rng, self.lr, self.epochs)
