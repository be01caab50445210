"""What is wrong with a data set, found without training on it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from datamodules.duplicates import distinct
from datamodules.errors import InputError
from datamodules.folding import folded
from datamodules.labels import numbered
from datamodules.leakage import column_name, disguised, text_codes, text_places
from datamodules.protocol import Protocol
from datamodules.raw import RAW
from datamodules.samples import Samples, row_blocks

Findings = dict[str, Any]
_MOST_GROUPS, _MOST_IDS = 100, 10
_SAMPLED_ROWS, _SAMPLED_CELLS, _BINS = 20_000, 2**25, 128
_LEAST_ERRORS, _ERRORS_LEFT = 20, 0.05


def findings(samples: Samples) -> Findings:
    """As plain values. `docs/own-data.md` describes each key."""
    rows = samples.whole()
    _, vectors = distinct(rows.features)
    names, classes = numbered(rows.labels)
    sizes, test = np.bincount(classes), _test_rows(samples, rows)
    families = [] if rows.families is None else np.unique(rows.families).tolist()
    has_columns = rows.space.name not in RAW
    return {
        "rows": len(classes),
        "features": rows.features.shape[1],
        "classes": {str(names[number]): int(sizes[number]) for number in np.argsort(-sizes, kind="stable")},
        "duplicates": {
            "own_split": samples.test is not None,
            "all": _repeats(vectors),
            "train": _repeats(vectors[~test]),
            "test": _repeats(vectors[test]),
            "test_rows": int(test.sum()),
            "test_in_train": int(np.isin(vectors[test], vectors[~test]).sum()),
        },
        "conflicts": _conflicts(rows, vectors, classes),
        "similar_names": similar_names({*(names.tolist() if names.dtype.kind == "U" else ()), *families}),
        "constant_columns": _constant(rows) if has_columns else [],
        "giveaways": _giveaways(rows, classes) if has_columns else {},
        "one_class_months": {} if rows.months is None else _one_class_months(rows.months, names, classes),
    }


def similar_names(names: set[str]) -> list[list[str]]:
    """Pairs that differ in case and punctuation alone, or with five letters or more by one letter or one swap.

    Names that differ in a digit, as versions of a family do, are taken to be meant.
    """
    near: dict[str, set[str]] = defaultdict(set)
    bare = {name: re.sub(r"[\W_]", "", folded(name))[:64] for name in names}
    for name, own in bare.items():
        shorter = (own[:at] + own[at + 1 :] for at, letter in enumerate(own) if len(own) > 4 and letter.isalpha())
        for key in filter(None, [own, *shorter]):
            near[key].add(name)
    pairs = {pair for same in near.values() for pair in combinations(sorted(same)[:_MOST_IDS], 2)}
    return sorted(map(list, pairs))


def _test_rows(samples: Samples, rows: Samples) -> np.ndarray:
    """Flag the source's own test rows, or those that a run with seed 0 holds out."""
    numbers = np.arange(len(rows.labels))
    if samples.test:
        return numbers >= len(samples.labels)
    try:
        return np.isin(numbers, Protocol().split(replace(rows, ids=numbers), 0).test.ids)
    except InputError:  # There is one class, or no class with two rows.
        return np.zeros(len(numbers), bool)


def _repeats(vectors: np.ndarray) -> int:
    return len(vectors) - int(np.count_nonzero(np.bincount(vectors)))


def _conflicts(rows: Samples, vectors: np.ndarray, classes: np.ndarray) -> Findings:
    """Groups of identical rows that have several labels, the largest first."""
    one_class = np.empty(vectors.max() + 1, int)
    one_class[vectors] = classes
    groups = np.unique(vectors[classes != one_class[vectors]])
    sizes, largest = np.bincount(vectors)[groups], []
    for group in groups[np.argsort(-sizes, kind="stable")[:_MOST_GROUPS]]:
        own = np.flatnonzero(vectors == group)
        names, first, counts = np.unique(rows.labels[own], return_index=True, return_counts=True)
        shown = own[np.r_[first, np.setdiff1d(np.arange(min(len(own), _MOST_IDS)), first)][:_MOST_IDS]]
        labels = dict(zip(map(str, names), counts.tolist(), strict=True))
        largest.append({"labels": labels, "ids": rows.ids[shown].astype(str).tolist()})
    return {"groups": len(groups), "rows": int(sizes.sum()), "largest": largest}


def _constant(rows: Samples) -> list[str]:
    first = rows.features[:1]
    same = np.ones(first.shape[1], bool)
    for cells in (rows.features[block] for block in row_blocks(rows.features)):
        same &= ((cells == first) | ((cells != cells) & (first != first))).all(0)
    return [column_name(rows.space, place) for place in np.flatnonzero(same).tolist()]


def _giveaways(rows: Samples, classes: np.ndarray) -> dict[str, str]:
    """The columns that stop a run, and those that by themselves tell nearly every label."""
    found = {name: f"is {what}" for name, what in disguised(rows.space, rows.features, classes)}
    count = min(_SAMPLED_ROWS, _SAMPLED_CELLS // rows.features.shape[1])
    chosen = np.random.default_rng(0).permutation(len(classes))[:count]
    sample, classes = rows.features[chosen], np.unique(classes[chosen], return_inverse=True)[1]
    guessed = _errors(np.zeros(len(classes), int), classes)
    for name, codes in _coded_columns(rows, sample) if guessed >= _LEAST_ERRORS else ():
        if name not in found and (errors := _errors(codes, classes)) <= _ERRORS_LEFT * guessed:
            found[name] = f"alone tells the label of {1 - errors / (len(classes) // 2):.1%} of held-out rows"
    return found


def _coded_columns(rows: Samples, sample: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each column's name and its rows' bins. One that has few values has a bin for each."""
    texts = text_places(rows.space)
    yield from ((name, text_codes(sample, places)) for name, places in texts.items())
    flags = {place for places in texts.values() for place in places}
    for place, values in enumerate(np.ascontiguousarray(sample.T)):
        if place in flags:
            continue
        if values.dtype != np.uint8:
            ordered, bins = np.sort(values), min(_BINS, len(values) // 10)
            edges = np.unique(ordered)
            edges = edges if len(edges) <= bins else np.unique(ordered[:: len(values) // bins])
            values = np.searchsorted(edges, values)
        yield column_name(rows.space, place), values.astype(int)


def _errors(codes: np.ndarray, classes: np.ndarray) -> int:
    """On the first half of the rows, of the rule that gives each code its commonest class in the second.

    A code that the second half lacks goes with its neighbour, as a rare detection count goes with the next.
    """
    half, count = len(codes) // 2, classes.max() + 1
    votes = np.bincount(codes[half:] * count + classes[half:], minlength=(codes.max() + 1) * count)
    votes = votes.reshape(-1, count)
    seen = np.flatnonzero(votes.any(1))
    nearest = seen[np.searchsorted(seen, codes[:half]).clip(max=len(seen) - 1)]
    return int((votes.argmax(1)[nearest] != classes[:half]).sum())


def _one_class_months(months: np.ndarray, names: np.ndarray, classes: np.ndarray) -> dict[str, str]:
    spellings, numbers = numbered(months.astype("U7"))
    month, label = np.divmod(np.unique(numbers * len(names) + classes), len(names))
    alone = (np.bincount(month)[month] == 1) & (spellings[month] != "")
    return dict(zip(spellings[month[alone]].tolist(), map(str, names[label[alone]]), strict=True))
