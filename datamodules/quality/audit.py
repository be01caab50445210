"""What is wrong with a data set, found without training on it."""

import re
from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.labels.classes import numbered
from datamodules.labels.normalising import normalised
from datamodules.quality.checksums import row_keys
from datamodules.quality.duplicates import grouped
from datamodules.quality.leakage import column_name, leaking_columns
from datamodules.raw import RAW
from datamodules.samples import Samples, row_blocks
from datamodules.splits.protocol import Protocol
from datamodules.transforms.text_columns import one_hot

Findings = dict[str, Any]
_MOST_GROUPS, _MOST_IDS = 100, 10


def findings(samples: Samples) -> Findings:
    """As plain values. `docs/audit.md` describes each key."""
    rows = samples.whole()
    vectors, (rows,) = grouped(row_keys(rows))[2], one_hot(rows)
    names, classes = numbered(rows.labels)
    sizes, test = np.bincount(classes), _test_rows(samples, rows.labels, vectors)
    families = [] if rows.families is None else np.unique(rows.families).tolist()
    has_columns = rows.space.name not in RAW
    return {
        "rows": len(classes),
        "features": rows.features.shape[1],
        "classes": {str(names[number]): int(sizes[number]) for number in np.argsort(-sizes, kind="stable")},
        "single_row_classes": int((sizes == 1).sum()),
        "duplicates": {
            "own_split": samples.test is not None,
            "all": _repeats(vectors),
            "train": _repeats(vectors[~test]),
            "test": _repeats(vectors[test]),
            "test_rows": int(test.sum()),
            "test_in_train": int(np.isin(vectors[test], vectors[~test]).sum()),
        },
        "conflicts": _conflicts(rows, vectors, classes),
        "similar_names": similar_names({*(names.tolist() if names.dtype.kind in "UT" else ()), *families}),
        "constant_columns": _constant(rows) if has_columns else [],
        "giveaways": leaking_columns(rows.space, rows.features, classes) if has_columns else {},
        "one_class_months": {} if rows.months is None else _one_class_months(rows.months, names, classes),
    }


def similar_names(names: set[str]) -> list[list[str]]:
    """Pairs that differ in case and punctuation alone, or with five letters or more by one letter or one swap.

    Names that differ in a digit, as versions of a family do, are taken to be meant.
    """
    near: dict[str, set[str]] = defaultdict(set)
    for name in names:
        bare = re.sub(r"[\W_]", "", normalised(name))[:64]
        shorter = (bare[:at] + bare[at + 1 :] for at, letter in enumerate(bare) if len(bare) > 4 and letter.isalpha())
        for key in filter(None, [bare, *shorter]):
            near[key].add(name)
    pairs = {pair for same in near.values() for pair in combinations(sorted(same)[:_MOST_IDS], 2)}
    return sorted(map(list, pairs))


def _test_rows(samples: Samples, labels: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Flag the source's own test rows, or those that a run with seed 0 holds out."""
    numbers = np.arange(len(labels))
    if samples.test:
        return numbers >= len(samples.labels)
    rows = Samples(samples.space, vectors[:, None], labels, numbers)  # The split needs only which rows are equal.
    try:
        return np.isin(numbers, Protocol().split(rows, 0).test.ids)
    except InputError:  # A run refuses these labels, so there is no hold-out.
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
        members = np.flatnonzero(vectors == group)
        names, first, counts = np.unique(rows.labels[members], return_index=True, return_counts=True)
        shown = members[np.r_[first, np.setdiff1d(np.arange(min(len(members), _MOST_IDS)), first)][:_MOST_IDS]]
        labels = dict(zip(map(str, names), counts.tolist(), strict=True))
        largest.append({"labels": labels, "ids": list(map(str, rows.ids[shown].tolist()))})
    return {"groups": len(groups), "rows": int(sizes.sum()), "largest": largest}


def _constant(rows: Samples) -> list[str]:
    first = rows.features[:1]
    same = np.ones(first.shape[1], bool)
    for cells in (rows.features[block] for block in row_blocks(rows.features)):
        same &= ((cells == first) | ((cells != cells) & (first != first))).all(0)
    return [column_name(rows.space, place) for place in np.flatnonzero(same).tolist()]


def _one_class_months(months: np.ndarray, names: np.ndarray, classes: np.ndarray) -> dict[str, str]:
    spellings, numbers = numbered(months.astype("U7"))
    month, label = np.divmod(np.unique(numbers * len(names) + classes), len(names))
    alone = (np.bincount(month)[month] == 1) & (spellings[month] != "")
    return dict(zip(spellings[month[alone]].tolist(), map(str, names[label[alone]]), strict=True))
