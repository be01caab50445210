"""Protocols that turn a source into training and test rows, with imbalance and noise on request."""

import logging
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from datamodules.constraints import Count, Range, Share, check_fields
from datamodules.errors import InputError, check_choice, check_whole
from datamodules.io.escaping import printable
from datamodules.io.limits import MOST_CLASSES
from datamodules.labels.classes import numbered
from datamodules.oracle import family_codes
from datamodules.quality.checksums import layout_key, row_keys
from datamodules.samples import Samples
from datamodules.splits import noise
from datamodules.splits.holdout import Groups
from datamodules.splits.rows import Rows, Splits
from datamodules.stored_rows import Features
from datamodules.transforms.scaling import Scaler
from datamodules.transforms.text_columns import one_hot

log = logging.getLogger(__name__)

_MOST_SINGLE_ROWS = 0.1  # Of the rows outside the largest class. A real long tail has many classes, but few rows.


@dataclass(frozen=True)
class Protocol:
    """How rows are chosen and labelled. The fields are the `data.*` settings of the same names.

    `released` is for a run of malfit 0.2, which must get the rows that it had: see `malfit.training.earlier_runs`.
    """

    protocol: Literal["benchmark", "given", "months"] = "given"
    target: Literal["family", "label"] = "label"
    true_labels: bool = False
    classes: Annotated[int, Range(2)] = 10
    train_rows: Count = 1000
    test_rows: Count = 500
    test_share: Share = 0.2
    validation_share: Share = 0.0
    imbalance: Annotated[float, Range(1)] | None = None
    imbalance_type: Literal["step", "exponential"] = "step"
    noise_rate: Share = 0.0
    noise_type: Literal["size_preserving", "symmetric", "pair", "lookalike", "silhouette"] = "size_preserving"
    least_rows: Count = 1
    rows_each: Annotated[int, Range(2)] | None = None
    folds: Annotated[int, Range(2, 100)] | None = None
    fold: int | None = None
    family: str | int | None = None
    leave_out: bool = False
    keep_copies_together: bool = True
    released: bool = False

    def __post_init__(self) -> None:
        check_fields(self, "data")
        if self.fold is not None:
            check_whole("data.fold", self.fold, 0, (self.folds or 0) - 1)
        if self.folds and self.protocol != "given":
            raise InputError(f"data.folds needs data.protocol=given, not {self.protocol}.")
        check_choice("data.leave_out", self.leave_out, [False] if self.family is None else [True, False])

    def split(self, samples: Samples, seed: int, benign: str | None = None) -> Splits:
        """Choose the rows, then add noise to the training labels.

        Each stage has its own random stream, so a seed has the same test rows at every imbalance
        and the same training rows at every noise rate. `benign` names which of two classes must be class 0.
        """
        for_test, for_train, for_noise = np.random.default_rng(seed).spawn(3)
        samples = samples.whole() if self.folds or self.rows_each else samples
        own_test = self.with_target(samples.test) if samples.test else None
        samples = self.with_target(samples)
        names, members = self._classes(samples.labels)
        if benign is not None and str(names[0]) != benign:
            names, members = names[::-1], members[::-1]
        keys = None
        if own_test:
            test = own_test.take(self._own_test_rows(own_test.labels, names, for_test))
        else:
            members = [for_test.permutation(rows)[: self.rows_each] for rows in members]
            keys = row_keys(samples) if self.keep_copies_together else None
            held = self._held_out(names, members, keys)
            test = samples.take(_joined([rows[own] for rows, own in zip(members, held, strict=True)]))
            members = [rows[~own] for rows, own in zip(members, held, strict=True)]
        self._check_test(test.labels, keys)
        sizes = self._train_counts(names, members)
        chosen = _joined([for_train.permutation(rows)[:n] for rows, n in zip(members, sizes, strict=True)])
        watched = None
        if self.family is not None:
            family = self._family_name(samples)
            watched = families_of(test) == family
            chosen = chosen[families_of(samples)[chosen] != family] if self.leave_out else chosen
        train = samples.take(chosen)
        if self.leave_out and len(np.unique(train.labels)) < 2:
            raise InputError(f"With data.family={self.family} left out, training has fewer than two classes.")
        contents = row_keys(train) if keys is None else keys[chosen]
        train, test = one_hot(train, test)

        true = train.labels if train.clean_labels is None else train.clean_labels
        every_name = np.concatenate([names, np.setdiff1d(np.concatenate([test.labels, true]), names)])
        given = _numbers(train.labels, every_name)
        if self.noise_rate:
            given = self._noisy(train.features, given, for_noise)
        clean_is_known = self.noise_rate or train.clean_labels is not None
        return Splits(
            space=train.space,
            train=Rows(train.features, given, train.ids, _given_families(train, given, every_name, for_noise)),
            test=Rows(
                test.features,
                _numbers(test.labels, every_name),
                test.ids,
                None if test.families is None else family_codes(test.families),
            ),
            names=every_name,
            class_count=len(names),
            clean=_numbers(true, every_name) if clean_is_known else None,
            rare=np.pad(self._rare(sizes), (0, len(every_name) - len(names)), constant_values=True),
            layout=layout_key(samples),
            contents=contents,
            watched=watched,
        )

    def _noisy(self, features: Features, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A wrong label is always of a class that has training rows, so a family that is left out stays out."""
        present, labels = numbered(labels)
        if self.noise_type == "silhouette":
            from datamodules.splits.silhouette import flip_labels  # Late: scikit-learn takes a second to import.

            return present[flip_labels(Scaler.fit(features)(features), labels, len(present), self.noise_rate, rng)]
        if self.noise_type == "lookalike":
            return present[noise.lookalike(Scaler.fit(features)(features), labels, len(present), self.noise_rate)]
        transition = noise.TRANSITIONS[self.noise_type](np.bincount(labels), self.noise_rate)
        return present[noise.draw_labels(labels, transition, rng)]

    def _check_test(self, labels: np.ndarray, keys: np.ndarray | None) -> None:
        if self.released or (labels != labels[0]).any() if len(labels) else not self.test_share:
            return
        found = (
            f"The test rows are all of one class, {printable(labels[0])}" if len(labels) else "There are no test rows"
        )
        advice = "A class needs two different rows or more to give one"
        advice += ", and a row for each of data.folds" if self.folds else ", and enough for data.test_share"
        if self.protocol == "given" and keys is None and len(labels):
            advice = "Give the test rows, or the test months, a second class"
        if keys is not None and (different := len(np.unique(keys))) < len(keys):
            advice += (
                f". Only {different} of the {len(keys)} rows differ; to train and test on copies of one row, set "
                "data.keep_copies_together=false"
            )
        raise InputError(f"{found}, so a score would say nothing. {advice}.")

    def with_target(self, samples: Samples) -> Samples:
        """The samples with the labels that `target` and `true_labels` ask for."""
        if self.target == "family" and samples.families is not None:
            return replace(samples, labels=samples.families, clean_labels=None)
        if self.true_labels and samples.clean_labels is not None:
            return replace(samples, labels=samples.clean_labels)
        return samples

    def _classes(self, labels: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Class names and each one's rows. A benchmark has the largest classes, largest first."""
        names, numbers = numbered(labels)
        sizes = np.bincount(numbers)
        kept = has_class(names) & (sizes >= self.least_rows)
        rows, names, sizes = np.flatnonzero(kept[numbers]), names[kept], sizes[kept]
        needed = self.classes if self.protocol == "benchmark" else 2
        if len(names) < needed:
            key = f"data.classes={needed}" if self.protocol == "benchmark" else "Training"
            raise InputError(f"{key} needs at least {needed} classes, but the data has {len(names)}.")
        if self.protocol == "given" and len(names) > MOST_CLASSES:
            raise InputError(
                f"The labels have {len(names)} different values, and the limit is {MOST_CLASSES} classes. "
                "Are they ids or measurements?"
            )
        singles = int((sizes == 1).sum())
        are_many = 2 * singles > len(names) and singles > _MOST_SINGLE_ROWS * (sizes.sum() - sizes.max())
        if self.protocol == "given" and are_many and self.test_share and not self.released:
            raise InputError(
                f"Most classes have one row: {singles} of {len(names)}, such as {str(names[sizes == 1][0])!r}. Such a "
                "class cannot be both learnt and tested. Are the labels file names or ids? If they are families, leave "
                "these out with data.least_rows=2."
            )
        members = np.split(rows[np.argsort(numbers[rows], kind="stable")], np.cumsum(sizes)[:-1])
        if self.protocol == "given":
            return names, members
        largest = np.argsort(-sizes, kind="stable")[: self.classes]
        return names[largest], [members[number] for number in largest]

    def _own_test_rows(self, labels: np.ndarray, names: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.protocol == "given":
            return np.flatnonzero(has_class(labels))
        return _joined([rng.permutation(np.flatnonzero(labels == name))[: self.test_rows] for name in names])

    def _family_name(self, samples: Samples) -> str:
        """`family` is a name, or a rank by size from 0."""
        names, sizes = np.unique(families_of(samples), return_counts=True)
        ranked = [name for name in names[np.argsort(-sizes, kind="stable")].tolist() if name]
        if isinstance(self.family, int) and 0 <= self.family < len(ranked):
            return str(ranked[self.family])
        check_choice("data.family", self.family, ranked if self.family in ranked else ranked[:20])
        return str(self.family)

    def _held_out(self, names: np.ndarray, members: list[np.ndarray], keys: np.ndarray | None) -> list[np.ndarray]:
        """For each class, a flag for each of its rows. Rows with equal `keys` get the same one."""
        groups = Groups.of(members, keys)
        if copies := int(groups.sizes.sum()) - len(groups.sizes):
            log.info("%d rows repeat another's features, and stay on its side of the split.", copies)
        if self.folds:
            return groups.fold(self.fold or 0, self.folds)
        return groups.held_out(self._test_counts(names, members))

    def _test_counts(self, names: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
        sizes = np.array([len(rows) for rows in members])
        if self.protocol == "given":
            return np.minimum(np.round(sizes * self.test_share).astype(int), sizes - 1)
        if sizes[-1] <= self.test_rows:
            raise InputError(
                f"Too few rows in family {printable(names[-1])}: it has {sizes[-1]}, and data.test_rows="
                f"{self.test_rows} leaves none for training. Lower data.test_rows or data.classes."
            )
        return np.full(len(names), self.test_rows)

    def _train_counts(self, names: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
        available = np.array([len(rows) for rows in members])
        if self.imbalance is None:
            return available
        largest = self.train_rows if self.protocol == "benchmark" else available.max()
        by_rank = imbalanced_sizes(largest, len(names), self.imbalance, self.imbalance_type)
        if self.protocol == "given":
            return np.minimum(by_rank[_ranks(available)], available)
        for name, wanted, left in zip(names, by_rank, available, strict=True):
            if left < wanted:
                raise InputError(
                    f"Too few rows in family {printable(name)}: training needs {wanted}, and {left} are left beside "
                    "the test rows. Lower data.train_rows, data.test_rows or data.classes."
                )
        return by_rank

    def _rare(self, sizes: np.ndarray) -> np.ndarray:
        if self.imbalance is not None and self.imbalance > 1:
            return _ranks(sizes) >= len(sizes) // 2
        return sizes < sizes.max() / 10


def imbalanced_sizes(largest: int, classes: int, imbalance: float, kind: str) -> np.ndarray:
    """Class sizes from `largest` down to `largest / imbalance`, and never under one row."""
    rank = np.arange(classes)
    power = rank >= classes // 2 if kind == "step" else rank / (classes - 1)
    return np.maximum(1, (largest / imbalance**power + 1e-9).astype(int))


def has_class(labels: np.ndarray) -> np.ndarray:
    """Flag the labels that are not empty."""
    return labels != "" if labels.dtype.kind == "U" else np.ones(len(labels), bool)


def _given_families(
    train: Samples, given: np.ndarray, names: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """A row whose label was changed takes the family of a random row of its new class: its own would give it away."""
    if train.families is None:
        return None
    codes, own = family_codes(train.families), _numbers(train.labels, names)
    for label in np.unique(given[given != own]):
        changed = np.flatnonzero((given == label) & (own != label))
        codes[changed] = family_codes(rng.choice(train.families[own == label], len(changed)))
    return codes


def families_of(samples: Samples) -> np.ndarray:
    """Each row's family, which is its label where the source has no other."""
    return samples.labels.astype(str) if samples.families is None else samples.families


def _ranks(sizes: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-sizes, kind="stable"))


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return np.sort(np.concatenate(parts))


def _numbers(labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    order = np.argsort(names)
    return order[np.searchsorted(names, labels, sorter=order)]
