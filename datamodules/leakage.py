"""Features that are the label or an id under another name, from which a model would learn nothing of use."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from datamodules.duplicates import grouped
from datamodules.errors import InputError
from datamodules.folding import folded
from datamodules.labels import OTHER
from datamodules.samples import FeatureSpace, row_blocks
from datamodules.stored_rows import Features

# With fewer rows, in all or outside the largest class, a match could be chance.
_LEAST_ROWS, _LEAST_OTHERS = 100, 20
_SCREENED_ROWS, _FEW_ROWS = 256, 10
# Numbers drawn at random from a column's range would repeat this often, and ids a tenth as often at most.
_LEAST_REPEATS = 20
_MOST_BLANKS, _MOST_REPEATS = 0.1, 0.05
_EXACT = 2**24  # From here on, float32 rounds neighbouring whole numbers to one.


def check_leakage(
    space: FeatureSpace,
    features: Features,
    labels: np.ndarray,
    keep: Collection[str],
    *,
    dropped: Collection[str] = (),
    options: bool = False,
) -> None:
    """Refuse training rows with a leaking column that is not in `keep`.

    The advice repeats `keep` and `dropped`. With `options` it names `--drop` and `--keep`, and not the config keys.
    """
    kept = set(map(folded, keep))
    if found := {name: what for name, what in disguised(space, features, labels) if folded(name) not in kept}:
        name, what = next(iter(found.items()))
        others = f" So are {', '.join(map(repr, list(found)[1:10]))}." if len(found) > 1 else ""
        remove = "Leave it out with 'data.drop=[NAME]'" if space.columns else "Remove it (they are counted from 0)"
        raise InputError(
            f"Column {name!r} is {what}, so the scores would say nothing about new samples.{others} "
            f"{remove}, or if it is meant as a feature, say so with 'data.keep=[NAME]'."
        )


def disguised(space: FeatureSpace, features: Features, labels: np.ndarray) -> Iterator[tuple[str, str]]:
    """Each such column's name, and what it is. A few rows rule out most columns, and the rest are read whole."""
    _, first, classes = grouped(labels)
    if not _are_enough(classes):
        return
    rows = np.unique(np.linspace(0, len(labels) - 1, _SCREENED_ROWS).astype(int))
    plain = np.ones(features.shape[1], bool)
    for name, places in text_places(space).items():
        plain[places] = False
        codes = text_codes(features, places)
        vague = (codes == 0) | ((codes == len(places)) & column_name(space, max(places, default=0)).endswith(OTHER))
        if _tells(codes, classes) or (vague.mean() <= _MOST_BLANKS and _tells(codes[~vague], classes[~vague])):
            yield name, "the label in disguise: its text alone tells the class of the training rows"
    of_all = np.union1d(rows, first)
    suspects = np.flatnonzero(plain & _are_copies(features[of_all], classes[of_all], 2 * _MOST_BLANKS))
    if len(suspects) and features.dtype == np.uint8 and _has_near_flag(features, classes):
        return
    for place, values in _columns(features, suspects):
        if _are_copies(values[:, None], classes, _MOST_BLANKS)[0]:
            yield column_name(space, place), "the label in disguise: it has one value for each class"
    if features.dtype == np.uint8:
        return
    sample = np.sort(np.nan_to_num(features[rows]), axis=0)
    may_differ = ((sample[1:] != sample[:-1]).mean(0) > 0.75) | (np.median(sample, 0) >= _EXACT)
    for place, values in _columns(features, np.flatnonzero(may_differ & (sample == sample.round()).all(0))):
        if _numbers_rows(values):
            yield column_name(space, place), "an id in disguise: it numbers the rows"


def column_name(space: FeatureSpace, place: int) -> str:
    return space.columns[place] if space.columns else str(place)


def text_places(space: FeatureSpace) -> dict[str, list[int]]:
    """Where the flags of each column of text are."""
    place_of = {name: place for place, name in enumerate(space.columns or ())}
    return {name: [place_of[flag] for flag in flags] for name, flags in (space.texts or {}).items()}


def text_codes(features: Features, places: Sequence[int]) -> np.ndarray:
    """A number for each row's value, and 0 where it has none of them."""
    numbers = np.arange(1, len(places) + 1, dtype=np.float32)
    return np.concatenate([features[block][:, places] @ numbers for block in row_blocks(features)]).astype(int)


def _are_enough(classes: np.ndarray) -> bool:
    return bool(len(classes) >= _LEAST_ROWS and len(classes) - np.bincount(classes).max() >= _LEAST_OTHERS)


def _are_copies(cells: np.ndarray, classes: np.ndarray, most_blanks: float) -> np.ndarray:
    """Flag the columns with one value for each class. Blank is a value of one class, or else rare and passed over."""
    order = np.argsort(classes, kind="stable")
    cells, classes = cells[order], classes[order]
    of_class = np.fmax.reduceat(cells, np.unique(classes, return_index=True)[1])
    blank, blank_class, ordered = np.isnan(cells), np.isnan(of_class), np.sort(of_class, axis=0)
    is_value = (blank == blank_class[classes]).all(0) & (blank_class.sum(0) < 2)
    is_rare = (blank.mean(0) <= most_blanks) & ((~blank_class).sum(0) > 1)
    agree, differ = ((cells == of_class[classes]) | blank).all(0), (ordered[1:] != ordered[:-1]).all(0)
    return np.asarray(agree & differ & (is_value | is_rare))


def _numbers_rows(column: np.ndarray) -> bool:
    """Whether these are whole numbers, in steps of any size, that repeat far less than measurements would."""
    values, counts = np.unique(column[~np.isnan(column)].astype(float), return_counts=True)
    count = int(counts.sum())
    if count < (1 - _MOST_BLANKS) * len(column) or len(values) < 5 or (values % 1).any() or np.ptp(values) > 2**53:
        return False
    span, rounding = np.ptp(values), np.spacing(np.float32(values[-1]))
    if rounding > 1 and count / 2 <= span <= 5 * count and counts.max() <= 2 * rounding:
        return True
    by_chance = count**2 / 2 / (span / np.gcd.reduce(np.diff(values).astype(int)))
    return bool(by_chance >= _LEAST_REPEATS and count - len(values) <= min(by_chance / 10, _MOST_REPEATS * count))


def _tells(codes: np.ndarray, classes: np.ndarray) -> bool:
    """Whether each code has one class, and that for far more rows than there are codes."""
    distinct = len(np.unique(codes))
    return _are_enough(classes) and bool(
        len(np.unique(codes * (classes.max() + 1) + classes)) == distinct <= len(codes) / 5
    )


def _has_near_flag(flags: Features, classes: np.ndarray) -> bool:
    """Whether one tells two classes apart in all but a few rows. Another that misses none may then just be strong."""
    misses = sum((flags[block] != classes[block, None]).sum(0) for block in row_blocks(flags))
    misses = np.minimum(misses, len(classes) - misses)
    return bool(((misses > 0) & (misses <= min(_FEW_ROWS, len(classes) / 25))).any())


def _columns(features: Features, places: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for own in (places[start : start + 64] for start in range(0, len(places), 64)):
        cells = np.concatenate([features[block][:, own] for block in row_blocks(features)])
        yield from zip(own.tolist(), cells.T, strict=True)
