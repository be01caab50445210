"""The monthly protocol's split: early rows for training, and the later ones month by month."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from datamodules.constraints import Count, check_fields
from datamodules.errors import InputError
from datamodules.io.escaping import printable
from datamodules.labels.benign import benign_class
from datamodules.labels.classes import numbered
from datamodules.quality.checksums import row_keys
from datamodules.quality.duplicates import grouped
from datamodules.samples import Samples
from datamodules.splits.protocol import Protocol, families_of, has_class
from datamodules.splits.rows import Period, Splits

log = logging.getLogger(__name__)

Span = str | int | Sequence[str | int] | None
_DATE = r"(?:(\d{4})(?:-(0?[1-9]|1[0-2]))?)?"
_MOST_MONTHS, _MOST_EMPTY_MONTHS = 1200, 120


@dataclass(frozen=True)
class Calendar:
    """Which months serve for what. The fields are the `data.*` settings of the same names."""

    train_months: Span = None
    validation_months: Span = None
    test_months: Span = None
    top_families: Count | None = None
    drop_duplicates: bool = False
    benign: str | int | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        check_fields(self, "data")

    def split(self, samples: Samples, protocol: Protocol, seed: int) -> Splits:
        """`protocol` adds imbalance and noise to the training rows. The test side is all later rows, in order."""
        samples = protocol.with_target(samples.whole())
        samples, dates = _dated(samples.take(np.flatnonzero(has_class(samples.labels))))
        if self.train_months == "auto":
            return replace(self, train_months=self._first_months(dates, samples.labels)).split(samples, protocol, seed)
        training = self._training_months(dates)
        later = self._later_months(dates, training[-1])
        if not protocol.released:
            _check_placeholders(dates, np.array([*training, *later]))
        if len(later) > _MOST_MONTHS:
            raise InputError(f"The validation and test months are over {_MOST_MONTHS}. {_range_of(dates)}")
        rows = np.flatnonzero(np.isin(dates, [*training, *later]))
        rows = rows[np.argsort(dates[rows], kind="stable")]
        benign = self._benign(samples.labels[rows], dates[rows] <= training[-1]) if protocol.target == "label" else None
        if self.top_families:
            spared = (dates > training[-1]) | (samples.labels.astype(str) == benign)
            rows = rows[(spared | self._in_top_families(samples, np.isin(dates, training) & ~spared))[rows]]
        if self.drop_duplicates:
            rows = rows[np.sort(grouped(row_keys(samples.take(rows)))[1])]
        first, rest = np.split(rows, [np.searchsorted(dates[rows], training[-1], "right")])
        if not np.isin(dates[rest], [month for month, split in later.items() if split == "test"]).any():
            raise InputError(f"No row is in a test month. {_range_of(dates)}")
        if protocol.rows_each or protocol.family is not None:
            raise InputError("data.rows_each and data.family do not apply to months. See data.top_families.")
        sides = replace(samples.take(first), test=samples.take(rest))
        splits = replace(protocol, protocol="given").split(sides, seed, benign)
        edges = np.searchsorted(dates[rest], [[month, month + 1] for month in later]).tolist()
        periods = [Period(str(m), split, slice(*edge)) for (m, split), edge in zip(later.items(), edges, strict=True)]
        if empty := [period.name for period in periods if period.rows.start == period.rows.stop]:
            log.warning("These months have no rows, and count in no mean: %s", ", ".join(empty))
        return replace(splits, months=periods, detection=benign is not None)

    def training_rows(self, samples: Samples) -> Samples:
        """For the other protocols: the rows of `train_months` alone, if it is set."""
        if self.train_months is None:
            return samples
        samples, dates = _dated(samples.whole())
        return samples.take(np.flatnonzero(np.isin(dates, self._training_months(dates))))

    def _first_months(self, dates: np.ndarray, labels: np.ndarray) -> str:
        """All before those named for later; or else the first with a third of the rows and two classes."""
        if (named := self.validation_months or self.test_months) is not None:
            last = _expand(f"data.{'validation' if self.validation_months else 'test'}_months", named, dates).min() - 1
        else:
            others = dates[labels != labels[dates.argmin()]]
            last = max(np.sort(dates)[(len(dates) - 1) // 3], others.min(initial=dates.max()))
            last = min(last, dates[dates < dates.max()].max(initial=dates.min()))
        share = (dates <= last).mean()
        log.info("Training on data.train_months=..%s, which has %.0f%% of the rows.", last, 100 * share)
        return f"..{last}"

    def _training_months(self, dates: np.ndarray) -> np.ndarray:
        if self.train_months is None:
            raise InputError(f"Name the first months, as in data.train_months=..{dates.min()}. {_range_of(dates)}")
        training = _expand("data.train_months", self.train_months, dates)
        if not np.isin(dates, training).any():
            raise InputError(f"No row is in data.train_months={self.train_months}. {_range_of(dates)}")
        return training

    def _later_months(self, dates: np.ndarray, last: np.datetime64) -> dict[np.datetime64, str]:
        """The split of each month after the `last` one of training."""
        later: dict[np.datetime64, str] = {}
        before = "training"
        for split, span in [("validation", self.validation_months), ("test", self.test_months)]:
            if span is None and split == "validation":
                continue
            months = (
                np.arange(last + 1, dates.max() + 1) if span is None else _expand(f"data.{split}_months", span, dates)
            )
            if len(months) and months[0] <= last:
                raise InputError(
                    f"data.{split}_months={span} overlaps the {before} months: it begins in {months[0]}, and they "
                    f"end in {last}. A model must be scored on later rows than it has learnt from."
                )
            later |= dict.fromkeys(months, split)
            last, before = months[-1] if len(months) else last, split
        return later

    def _benign(self, labels: np.ndarray, training: np.ndarray) -> str | None:
        """The benign class, if the training rows have two."""
        if len(names := np.unique(labels[training])) != 2:
            return None
        if len(others := labels[~np.isin(labels, names)]):
            raise InputError(
                f"The training months have the labels {printable(names[0])} and {printable(names[1])}, but "
                f"{len(others)} later rows have another, such as {printable(others[0])}. "
                "Give them one of the two, or none."
            )
        return benign_class(names, self.benign, self.label)

    def _in_top_families(self, samples: Samples, counted: np.ndarray) -> np.ndarray:
        """Flag the rows of the families that have the most `counted` rows."""
        families = families_of(samples)
        names, sizes = np.unique(families[counted & (families != "")], return_counts=True)
        if len(names) < 2:
            raise InputError("data.top_families needs training rows of several named families, and these have none.")
        return np.isin(families, names[np.argsort(-sizes, kind="stable")[: self.top_families]])


def _dated(samples: Samples) -> tuple[Samples, np.ndarray]:
    if samples.months is None or not len(dated := np.flatnonzero(samples.months != "")):
        raise InputError("Choosing months needs rows with dates, and this data has none.")
    if undated := len(samples.months) - len(dated):
        log.warning("Left out %d rows with no date.", undated)
    spellings, numbers = numbered(samples.months[dated])
    if odd := [text for text in spellings.tolist() if not re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", text)]:
        raise InputError(f"A row's month is {odd[0]!r}. Months are written as 2019-08.")
    return samples.take(dated), spellings.astype("datetime64[M]")[numbers]


def _check_placeholders(dates: np.ndarray, chosen: np.ndarray) -> None:
    """Refuse months that span an empty decade. ZIP files, for one, are dated 1980 where no date was set."""
    months, counts = np.unique(dates, return_counts=True)
    spanned = np.diff(np.searchsorted(chosen, months))
    if not (spanned > _MOST_EMPTY_MONTHS).any():
        return
    eras = np.split(np.arange(len(months)), 1 + np.flatnonzero(np.diff(months).astype(int) > _MOST_EMPTY_MONTHS))
    usual = max(eras, key=lambda era: (len(era), counts[era].sum()))
    far = sorted(np.setdiff1d(np.arange(len(months)), usual), key=lambda place: -counts[place])
    listed = ", ".join(f"{counts[place]} rows in {months[place]}" for place in far[:10]) + ", ..." * (len(far) > 10)
    first, third, last = months[usual[[0, (len(usual) - 1) // 3, -1]]]
    raise InputError(
        f"Some dates lie over ten years from the rest ({first} to {last}), as placeholders do: {listed}. Clear those "
        f"cells, or leave their rows out with data.train_months={first}..{third} data.test_months={third + 1}..{last}."
    )


def _expand(key: str, span: Span, dates: np.ndarray) -> np.ndarray:
    """Each month of a span such as 2012, 2013-01..2013-06 or ..2019-09, or of a list of spans, in order."""
    months = []
    for part in span if isinstance(span, list | tuple) and span else [span]:
        if not (found := re.fullmatch(rf"{_DATE}(\.\.)?{_DATE}", str(part))) or (found[4] and not found[3]) or not part:
            raise InputError(f"{key}={span} is not understood. Write 2012, 2013-01..2013-06, ..2019-09 or a list.")
        year, month = found.group(4, 5) if found[3] else found.group(1, 2)
        start = np.datetime64(f"{found[1]}-{int(found[2] or 1):02}") if found[1] else dates.min()
        end = np.datetime64(f"{year}-{int(month or 12):02}") if year else dates.max()
        if found[1] and year and start > end:
            raise InputError(f"{key}={span} ends before it begins.")
        months.append(np.arange(start, end + 1))
    return np.unique(np.concatenate(months))


def _range_of(dates: np.ndarray) -> str:
    return f"The data's rows are dated {dates.min()} to {dates.max()}."
