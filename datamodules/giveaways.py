"""Features that are the label or an id under another name, from which a model would learn nothing of use."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from datamodules.errors import InputError
from datamodules.folding import folded
from datamodules.samples import FeatureSpace, row_blocks
from datamodules.stored_rows import Features

# With fewer rows, in all or outside the largest class, a match could be chance.
_LEAST_ROWS, _LEAST_OTHERS = 100, 20
_SCREENED_ROWS, _FEW_ROWS = 256, 10
# Numbers drawn at random from a column's range would repeat this often, and ids never do.
_LEAST_REPEATS = 20


def check_features(space: FeatureSpace, features: Features, labels: np.ndarray, keep: Collection[str]) -> None:
    """Refuse training rows that have a disguised column, unless it is in `keep`."""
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
    _, first, classes, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    if len(labels) < _LEAST_ROWS or len(labels) - sizes.max() < _LEAST_OTHERS:
        return
    rows = np.unique(np.linspace(0, len(labels) - 1, _SCREENED_ROWS).astype(int))
    sample, of_class = (np.nan_to_num(features[own], nan=-np.pi) for own in (rows, first))
    texts, plain = text_places(space), np.ones(features.shape[1], bool)
    for name, places in texts.items():
        plain[places] = False
        if _tells(text_codes(features, places), classes):
            yield name, "the label in disguise: its text alone tells the class of every training row"
    suspects = np.flatnonzero(plain & (sample == of_class[classes[rows]]).all(0))
    suspects = suspects[_all_differ(of_class[:, suspects])]
    if len(suspects) and features.dtype == np.uint8 and _has_near_flag(features, classes):
        return
    for place, values in _columns(features, suspects):
        if (np.nan_to_num(values, nan=-np.pi) == of_class[classes, place]).all():
            yield column_name(space, place), "the label in disguise: it has one value for each class"
    if features.dtype == np.uint8:
        return
    suspects = np.flatnonzero((sample == sample.round()).all(0))
    for place, values in _columns(features, suspects[_all_differ(sample[:, suspects])]):
        is_dense = len(values) ** 2 / 2 >= _LEAST_REPEATS * np.ptp(values.astype(float))
        if is_dense and (values == values.round()).all() and _all_differ(values[:, None])[0]:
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


def _tells(codes: np.ndarray, classes: np.ndarray) -> bool:
    """Whether each code has one class, and that for far more rows than there are codes."""
    distinct = len(np.unique(codes))
    return bool(len(np.unique(codes * (classes.max() + 1) + classes)) == distinct <= len(codes) / 5)


def _has_near_flag(flags: Features, classes: np.ndarray) -> bool:
    """Whether one tells two classes apart in all but a few rows. Another that misses none may then just be strong."""
    misses = sum((flags[block] != classes[block, None]).sum(0) for block in row_blocks(flags))
    misses = np.minimum(misses, len(classes) - misses)
    return bool(((misses > 0) & (misses <= min(_FEW_ROWS, len(classes) / 25))).any())


def _all_differ(cells: np.ndarray) -> np.ndarray:
    ordered = np.sort(cells, axis=0)
    return np.asarray((ordered[1:] != ordered[:-1]).all(0))


def _columns(features: Features, places: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for own in (places[start : start + 64] for start in range(0, len(places), 64)):
        cells = np.concatenate([features[block][:, own] for block in row_blocks(features)])
        yield from zip(own.tolist(), cells.T, strict=True)
