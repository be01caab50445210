"""The DataModule for the monthly protocol."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from torch.utils.data import DataLoader

from datamodules.classification import ClassificationDataModule
from datamodules.errors import check_number, check_whole
from datamodules.metrics.evaluation import Evaluation
from datamodules.oracle import Month, shuffled
from datamodules.preparation import PreparedData, Source
from datamodules.splits.months import Calendar, Span
from datamodules.splits.protocol import Protocol
from datamodules.tables.in_memory import as_samples


class TemporalDataModule(ClassificationDataModule):
    """Trains on the first months, and gives the later ones one at a time, with an oracle for their labels.

    `trainer.test` scores the test months with the model as it is. To adapt between them, loop over `months()`.

    Args:
        calendar: Which months serve for what. By default the first that hold a third of the rows train.
        labels_per_month, oracle_error: The oracle's budget, and the share of its answers that are wrong.
        options: Those of `ClassificationDataModule`.
    """

    def __init__(
        self,
        source: Source | PreparedData,
        calendar: Calendar | None = None,
        protocol: Protocol | None = None,
        transform: Any = None,
        *,
        labels_per_month: int = 0,
        oracle_error: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(source, replace(protocol or Protocol(), protocol="months"), transform, **options)
        check_whole("labels_per_month", labels_per_month, 0)
        check_number("oracle_error", oracle_error, 0, 1)
        self.preparation = replace(self.preparation, calendar=calendar or Calendar("auto"))
        self.labels_per_month, self.oracle_error = labels_per_month, oracle_error

    @classmethod
    def from_arrays(  # type: ignore[override]
        cls,
        X: Any,
        y: Any,
        months: Any,
        train_months: Span = "auto",
        families: Any = None,
        benign: str | int | None = None,
        validation_share: float = 0.0,
        **options: Any,
    ) -> Self:
        """`months` has each row's date, or its month as `2020-01`. `options` are the constructor's."""
        samples, calendar = as_samples(X, y, months=months, families=families), Calendar(train_months, benign=benign)
        return cls(samples, calendar, Protocol(validation_share=validation_share), **cls._checking(samples, options))

    def months(self) -> Iterator[Month]:
        """Each later month, with its rows scaled and shuffled."""
        return (month for month, _ in self.prepared.months(self.labels_per_month, self.oracle_error))

    def labels_of(self, month: Month) -> np.ndarray:
        """The true class of each of the month's rows. It is for evaluation: a method asks `month.ask`."""
        rows = self.splits.months[month.number].rows
        return self.splits.test.labels[rows][shuffled(self.prepared.seed, month.number, rows.stop - rows.start)[1]]

    def test_metrics(self, probabilities: np.ndarray, train_probabilities: np.ndarray | None) -> dict[str, float]:
        return Evaluation(self.splits.of_test_months(), probabilities, train_probabilities).metrics

    def test_dataloader(self) -> DataLoader:
        return self._in_order(self.splits.of_test_months().test)
