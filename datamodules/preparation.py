"""From a source to rows that are ready for training. It needs no torch: the DataModules are shells around it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from datamodules.errors import InputError, check_whole
from datamodules.oracle import Labelled, Month, shuffled, with_mistakes
from datamodules.quality.advice import Advice
from datamodules.quality.checksums import rows_checksum
from datamodules.quality.leakage import check_leakage
from datamodules.raw import RAW
from datamodules.samples import UNSAVED_TRANSFORM, FeatureSpace, Samples
from datamodules.splits.holdout import Groups
from datamodules.splits.months import Calendar
from datamodules.splits.protocol import Protocol
from datamodules.splits.rows import Rows, Splits
from datamodules.transforms.scaling import Scaler

Source = Samples | Callable[..., Samples]
_SHOWN_ROWS = 4


@dataclass(frozen=True)
class Preparation:
    """What is done to a source. The fields are the settings of the same names.

    Attributes:
        transform: A `FeatureTransformer`, or a scikit-learn transformer, which is fitted on the training rows.
        keep: Columns that may leak the label. None skips that check, as for the public data sets.
        dropped: Columns that the source has left out, which the check's advice repeats.
    """

    protocol: Protocol = field(default_factory=Protocol)
    calendar: Calendar = field(default_factory=Calendar)
    transform: Any = None
    seed: int = 0
    corrections: Sequence[str] = ()
    keep: Collection[str] | None = ()
    dropped: Collection[str] = ()

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, 0, 2**32 - 1)

    def split(self, samples: Samples) -> Splits:
        """Apply the protocol, check for label leakage, and apply the corrections."""
        if self.protocol.protocol == "months":
            splits = self.calendar.split(samples, self.protocol, self.seed)
        else:
            splits = self.protocol.split(self.calendar.training_rows(samples), self.seed)
        if self.keep is not None and splits.space.name not in RAW and not splits.space.transform:
            for labels in (own for own in (splits.train.labels, splits.clean) if own is not None):
                check_leakage(splits.space, splits.train.features, labels, self.keep, Advice(self.dropped))
        if not self.corrections:
            return splits
        from datamodules.splits.corrections import corrected

        return corrected(splits, self.corrections)

    def __call__(self, source: Source) -> "PreparedData":
        """Read, split, transform, hold out validation rows, and fit the scaling on the rest."""

        def load(rename: Callable[..., None] | None = None) -> Splits:
            if rename and isinstance(source, Samples):
                raise InputError("This transform needs the names of imports: give it a reader of EMBER records.")
            return self.split(source if isinstance(source, Samples) else source(rename=rename) if rename else source())

        if hasattr(self.transform, "apply"):
            plain, splits = self.transform.apply(load, self.seed)
        else:
            plain = load()
            splits = plain if self.transform is None else _with_features_of(self.transform, plain)
        if self.protocol.validation_share:
            splits = _with_validation(splits, self.protocol, self.seed)
        scaler = Scaler.fit(splits.train.features, bool(splits.months))
        shown = np.linspace(0, len(plain.test.labels) - 1, min(len(plain.test.labels), _SHOWN_ROWS * scaler.is_raw))
        pictures = plain.test.features[shown.astype(int)], splits.test.features[shown.astype(int)]
        return PreparedData(splits, scaler, self.seed, pictures)


@dataclass(frozen=True)
class PreparedData:
    """The splits hold unscaled features. `shown` is a few raw test rows before and after any transform."""

    splits: Splits
    scaler: Scaler
    seed: int
    shown: tuple[np.ndarray, np.ndarray]

    @cached_property
    def checksum(self) -> int:
        """Of the training rows and their labels."""
        return rows_checksum(self.splits.train.features, self.splits.train.labels)

    def labelled(self, rows: Rows) -> Labelled:
        """Scaled, with -1 for a class that is not in training."""
        labels = np.where(rows.labels < self.splits.class_count, rows.labels, -1)
        return Labelled(self.scaler(rows.features), labels, labels if rows.families is None else rows.families)

    def months(self, budget: int, oracle_error: float, first: int = 0) -> Iterator[tuple[Month, np.ndarray]]:
        """Each month from number `first` on, and the places of its shuffled rows in `splits.test`."""
        train = self.splits.train
        for number, period in list(enumerate(self.splits.months))[first:]:
            rng, order = shuffled(self.seed, number, period.rows.stop - period.rows.start)
            hidden = self.labelled(self.splits.test.select(rows := period.rows.start + order))
            if oracle_error:
                families = train.labels if train.families is None else train.families
                hidden = with_mistakes(hidden, train.labels, families, oracle_error, rng.spawn(1)[0])
            month = Month(number, rng, hidden, budget, period.name)
            month.training_rows = lambda: (self.labelled(train), self.splits.trusted)
            yield month, rows
            del hidden, month  # Else two months would be in memory at once.


def _with_features_of(transformer: Any, splits: Splits) -> Splits:
    def transformed(rows: Rows) -> Rows:
        return replace(rows, features=np.asarray(transformer.transform(rows.features[:]), np.float32))

    transformer.fit(splits.train.features[:], splits.train.labels)
    train = transformed(splits.train)
    test = transformed(splits.test) if len(splits.test.labels) else replace(splits.test, features=train.features[:0])
    return replace(splits, space=FeatureSpace(UNSAVED_TRANSFORM), train=train, test=test)


def _with_validation(splits: Splits, protocol: Protocol, seed: int) -> Splits:
    """Move a share of each given class out of training. Corrections stay, as a method should learn from them."""
    rng, labels = np.random.default_rng([seed, 0, 2]), splits.train.labels
    order = rng.permutation(len(labels))
    members = np.split(order[np.argsort(labels[order], kind="stable")], np.bincount(labels).cumsum()[:-1])
    members = [rows for rows in members if len(rows)]
    counts = np.array([min(round(protocol.validation_share * len(rows)), len(rows) - 1) for rows in members])
    held = np.zeros(len(labels), bool)
    held[np.concatenate(members)] = np.concatenate(Groups.of(members, splits.contents).held_out(counts))
    if splits.trusted is not None:
        held &= ~np.isin(splits.contents, splits.contents[splits.trusted])
    if not held.any():
        raise InputError(f"data.validation_share={protocol.validation_share} holds out no row. Raise it.")
    train, validation = (splits.train.take(np.flatnonzero(side)) for side in (~held, held))
    per_row = {name: getattr(splits, name) for name in ("clean", "contents", "trusted", "uncorrected")}
    kept = {name: array[~held] for name, array in per_row.items() if array is not None}
    return replace(splits, train=train, validation=validation, **kept)
