"""Label leakage: columns that alone tell nearly all labels, or that number the rows. docs/audit.md has the rules."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from datamodules.errors import InputError
from datamodules.labels.classes import OTHER, numbered
from datamodules.labels.normalising import normalised
from datamodules.quality.advice import Advice, for_shell
from datamodules.quality.column_scores import LIMIT, balanced_weights, error_ratio, guess_errors, may_predict, mistakes
from datamodules.quality.duplicates import digests, distinct, grouped
from datamodules.quality.easy_columns import easy_columns
from datamodules.quality.row_numbers import is_rounded_number, may_number, numbers_rows
from datamodules.samples import FeatureSpace, row_blocks
from datamodules.stored_rows import Features, stored

_PURE = 0.005  # The error ratio of a family code's values, apart from the one for no family.
# With fewer rows a match could be chance: in all, different ones, and different ones outside the largest class.
_LEAST_ROWS, _LEAST_DIFFERENT, _LEAST_OTHERS, _LEAST_IF_PERFECT = 100, 40, 10, 5
_JUDGED_ROWS, _SCREENED_ROWS, _SCREENED_CELLS = 20_000, (256, 2048), 2**20


def check_leakage(
    space: FeatureSpace, features: Features, labels: np.ndarray, keep: Collection[str], advice: Advice
) -> None:
    """Refuse training rows with a leaking column that is not in `keep`."""
    kept, leaks = set(map(normalised, keep)), leaking_columns(space, features, labels)
    if not (leaks := {name: why for name, why in leaks.items() if normalised(name) not in kept}):
        return
    dropping, keeping = advice.adding("drop", leaks, advice.dropped), advice.adding("keep", leaks, keep)
    lines = [
        f"Label leakage in {len(leaks)} column{'s' * (len(leaks) > 1)}: scores would say nothing about new samples.",
        *(f"  {name!r} {why}" for name, why in leaks.items()),
        f"Leave out with: {for_shell(dropping)}" if space.columns else "Remove from the file (counted from 0).",
        f"Or, if a new sample has such a value before anyone knows its label, keep with: {for_shell(keeping)}",
    ]
    raise InputError("\n".join(lines))


def leaking_columns(space: FeatureSpace, features: Features, labels: np.ndarray) -> dict[str, str]:
    """Each such column's name, and the reason. A few rows rule out most columns, and more rows judge the rest."""
    classes = numbered(labels)[1]
    sizes = np.bincount(classes)
    if len(classes) < _LEAST_ROWS or np.count_nonzero(sizes > 1) < 2 or not features.shape[1]:
        return {}
    place_of = {name: place for place, name in enumerate(space.columns or ())} if space.texts else {}
    texts = {name: [place_of[flag] for flag in flags] for name, flags in (space.texts or {}).items() if flags}
    rows = _screened_rows(classes, features.shape[1])
    cells, screened = features[rows], classes[rows]
    columns, first = np.ascontiguousarray(cells.T), distinct(cells)[0]
    predicts = np.concatenate([may_predict(columns[block], screened) for block in row_blocks(columns)])
    numbers = np.concatenate([may_number(columns[block, first], screened[first]) for block in row_blocks(columns)])
    predicts[[place for places in texts.values() for place in places]] = False
    if not (predicts.any() or numbers.any() or texts):
        return {}

    sample = _Sample.of(features, classes)
    ids = {place: why for place, values in sample.columns(numbers) if (why := _as_id(values, sample, len(classes)))}
    if ids:  # Rows that differ in an id alone are copies.
        sample, predicts[list(ids)] = _Sample.of(features, classes, list(ids)), False
    leaks = {place: leak for place, values in sample.columns(predicts) if (leak := _as_label(values, sample))}
    easy = easy_columns(columns, screened, {place: leak[0] for place, leak in leaks.items()}) if leaks else set()
    reasons = ids | {place: leak[1] for place, leak in leaks.items() if place not in easy}
    named = {column_name(space, place): why for place, why in sorted(reasons.items())}
    for name, places in texts.items():
        codes = sample.cells(places) @ np.arange(1, len(places) + 1, dtype=np.float32)
        other = len(places) if column_name(space, places[-1]).endswith(OTHER) else None
        if leak := _as_label(np.where(codes, codes, np.nan), sample, other):
            named[name] = leak[1]
    return named


def column_name(space: FeatureSpace, place: int) -> str:
    return space.columns[place] if space.columns else str(place)


@dataclass(frozen=True)
class _Sample:
    """Shuffled rows, in which one row stands for all its copies, so that no row is predicted from a copy.

    Attributes:
        weights: How many of the data's rows each stands for.
        balanced: Weights that make the classes equal, apart from those with very few rows.
    """

    features: Features
    classes: np.ndarray
    weights: np.ndarray
    balanced: np.ndarray

    @classmethod
    def of(cls, features: Features, classes: np.ndarray, ignored: Sequence[int] = ()) -> "_Sample":
        sizes = np.bincount(classes)
        rows = _stratified(classes, np.where(sizes > 1, sizes, 0), _JUDGED_ROWS)
        chosen, classes = stored(features).select(rows), classes[rows]
        keys = [digests(np.delete(chosen[block], ignored, 1)) for block in row_blocks(chosen)]
        _, first, vector = grouped(np.concatenate(keys) + classes.astype(np.uint64))
        copies = np.bincount(vector)
        if len(first) == len(rows) or _repeat_by_chance(np.delete(chosen[first[:256]], ignored, 1), len(first)):
            first, copies = np.arange(len(rows)), np.ones(len(rows), int)
        classes = classes[first]
        shares = copies / np.bincount(classes, copies)[classes]
        return cls(chosen.select(first), classes, shares * sizes[classes], balanced_weights(classes, copies))

    def cells(self, places: np.ndarray | list[int]) -> np.ndarray:
        return np.concatenate([self.features[block][:, places] for block in row_blocks(self.features)])

    def columns(self, chosen: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        places = np.flatnonzero(chosen)
        for strip in (places[start : start + 512] for start in range(0, len(places), 512)):
            yield from zip(strip.tolist(), self.cells(strip).T, strict=True)


def _repeat_by_chance(cells: np.ndarray, different: int) -> bool:
    """Whether these columns allow so few `different` rows that equal rows need not be copies."""
    if different < _LEAST_DIFFERENT:  # As in a table that has little else than copies of the label.
        return True
    cells = np.sort(np.nan_to_num(cells), axis=0)
    return bool(np.log1p((cells[1:] != cells[:-1]).sum(0)).sum() <= np.log(30 * different))


def _stratified(classes: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
    """About `count` shuffled rows, shared equally among the classes as far as their `sizes` allow."""
    ordered = np.sort(sizes)
    each = ((count - ordered.cumsum() + ordered) / np.arange(len(sizes), 0, -1)).max()
    rng, shares = np.random.default_rng(0), np.minimum(sizes, each) / np.maximum(sizes, 1)
    return rng.permutation(np.flatnonzero(rng.random(len(classes), np.float32) < shares[classes]))


def _screened_rows(classes: np.ndarray, width: int) -> np.ndarray:
    """Rows of the largest classes only, so that each has several. A leak tells those classes too."""
    count, sizes = int(np.clip(_SCREENED_CELLS // max(width, 1), *_SCREENED_ROWS)), np.bincount(classes)
    order = np.argsort(-sizes, kind="stable")
    others = sizes[order[1:]].cumsum()
    sizes[order[min(2 + int(np.searchsorted(others, 0.8 * others[-1])), count // 16) :]] = 0
    return _stratified(classes, sizes, count)


def _as_id(values: np.ndarray, sample: _Sample, row_count: int) -> str | None:
    if numbers_rows(values, np.zeros_like(sample.classes)) or is_rounded_number(values, row_count):
        return "is an id: it numbers the rows"
    return "is an id: it numbers the rows within each class" if numbers_rows(values, sample.classes) else None


def _as_label(values: np.ndarray, sample: _Sample, other: int | None = None) -> tuple[float, str] | None:
    """The error ratio and the reason, if the column tells the labels. The value `other` stands for many rare texts."""
    codes, classes = np.unique(values, return_inverse=True)[1], sample.classes
    if not _are_enough(classes, _LEAST_OTHERS):
        ordered = classes[np.argsort(codes, kind="stable")]
        is_sorted = np.count_nonzero(np.diff(ordered)) < len(np.unique(classes))
        perfect = is_sorted and len(np.unique(codes * (classes.max() + 1) + classes)) == codes.max() + 1
        return (0, "alone tells every label") if perfect and _are_enough(classes, _LEAST_IF_PERFECT) else None

    named = values != other
    known = named & ~np.isnan(values)
    # A text's 100 flags can tell 100 classes at most.
    least_share = 0.5 * min(1, (other or np.inf) / np.count_nonzero(np.bincount(classes)))
    parts = {"it is known": known, "other rows share it": known & (np.bincount(codes)[codes] > 1)}
    for weights in sample.weights, sample.balanced:
        wrong = mistakes(codes, classes, weights)
        if (ratio := error_ratio(wrong, classes, weights)) <= LIMIT:
            accuracy = 1 - np.average(wrong, weights=sample.weights)
            return ratio, f"alone tells the label of {accuracy:.1%} of held-out rows"
        for where, part in parts.items():
            share = guess_errors(classes[part], weights[part]) / guess_errors(classes, weights)
            part_ratio = error_ratio(wrong[part], classes[part], weights[part])
            if part_ratio <= LIMIT and share >= least_share and _are_enough(classes[part], _LEAST_OTHERS):
                return part_ratio, f"has a value that tells nearly every label where {where}"
        rest = named & (codes != np.bincount(codes, weights * wrong * named).argmax())
        if ratio <= 0.5 and error_ratio(wrong & rest, classes, weights) <= _PURE and _is_code(codes, classes, rest):
            return ratio, "is like a family code: all its values but one belong to one class each"
    return None


def _is_code(codes: np.ndarray, classes: np.ndarray, rest: np.ndarray) -> bool:
    """Whether `rest` has several values, and lacks a class of so many rows that this is no chance."""
    sizes = np.bincount(classes)
    lacking = np.bincount(classes[rest], minlength=len(sizes)) < sizes / 10
    return len(np.unique(codes[rest])) > 2 and bool((sizes[lacking] >= _LEAST_DIFFERENT).any())


def _are_enough(classes: np.ndarray, others: int) -> bool:
    return bool(len(classes) >= _LEAST_DIFFERENT and len(classes) - np.bincount(classes).max() >= others)
