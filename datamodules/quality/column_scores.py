"""How well one column alone predicts the labels of held-out rows.

An error ratio is a rule's errors divided by those of guessing the largest class: 0 is perfect, and 1 is no better.
"""

import numpy as np

LIMIT = 0.075  # The error ratio up to which a column tells nearly all labels.
_NEIGHBOURS = 4  # On each side.
_FULL_CLASS = 20


def guess_errors(classes: np.ndarray, weights: np.ndarray) -> float:
    """The weight of the rows outside the largest class."""
    sizes = np.bincount(classes, weights, 1)
    return float(sizes.sum() - sizes.max())


def error_ratio(wrong: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> float:
    """Infinite where there is one class only."""
    guessed = guess_errors(classes, weights)
    return float(weights[wrong].sum() / guessed) if guessed else np.inf


def balanced_weights(classes: np.ndarray, copies: np.ndarray | float = 1.0) -> np.ndarray:
    """Row weights that make the classes equal, apart from those with too few rows to measure."""
    weights = np.broadcast_to(copies, classes.shape)
    return np.asarray(
        weights / np.bincount(classes, weights)[classes] * np.bincount(classes).clip(max=_FULL_CLASS)[classes]
    )


def mistakes(codes: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Flag the rows whose class the other rows' votes get wrong. `codes` number the column's sorted values.

    The voters are the rows with the same value or, if there are none, the rows with the nearest values.
    """
    count = classes.max() + 1
    pairs, pair = np.unique(codes * count + classes, return_inverse=True)
    votes, code = np.bincount(pair, weights), pairs // count
    order = np.lexsort((-votes, code))
    winners = order[np.r_[True, np.diff(code[order]) > 0]]
    losing, second = votes.copy(), np.zeros(len(winners))
    losing[winners] = 0
    np.maximum.at(second, code, losing)
    rival = np.where(winners[codes] == pair, second[codes], votes[winners][codes])
    wrong = votes[pair] - weights < rival * (1 - 1e-9)
    if (alone := np.bincount(codes)[codes] == 1).any():
        wrong[alone] = _unlike_neighbours(codes, classes, weights)[alone]
    return wrong


def _unlike_neighbours(codes: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Flag the rows whose class has under half of their neighbours' votes, unless they begin or end a run of it."""
    order, sizes = np.argsort(codes * len(codes) + np.arange(len(codes))), np.bincount(classes)
    ordered = classes[order]
    votes = np.bincount(classes, weights)[ordered] / sizes[ordered]
    before, after, against = np.zeros((3, len(codes)))
    for step in range(1, _NEIGHBOURS + 1):
        same = ordered[step:] == ordered[:-step]
        before[step:] += same
        after[:-step] += same
        against[step:] += votes[:-step] * ~same
        against[:-step] += votes[step:] * ~same
    in_run = (np.maximum(before, after) == _NEIGHBOURS) | (before + after == sizes[ordered] - 1)
    unlike = np.empty(len(codes), bool)
    unlike[order] = ((before + after) * votes < against * (1 - 1e-9)) & ~in_run
    return unlike


def may_predict(columns: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A loose, quick screen of columns x shuffled rows: flag those in which close values often share a class."""
    sizes = np.bincount(classes)
    chance = (sizes * (sizes - 1)).sum() / len(classes) / (len(classes) - 1)
    if columns.dtype == np.uint8:
        ones = np.stack([columns[:, classes == label].sum(1) for label in np.flatnonzero(sizes)])
        sides = ones, sizes[sizes > 0, None] - ones
        agreement = sum((side**2).sum(0) / np.maximum(side.sum(0), 1) for side in sides) / len(classes)
        return np.asarray(agreement - chance >= 0.4 * (1 - chance))
    columns = np.where(np.isnan(columns), np.inf, columns)
    order = columns.argsort(1)
    values, ordered = np.take_along_axis(columns, order, 1), classes[order]
    same, tied = ordered[:, 1:] == ordered[:, :-1], values[:, 1:] == values[:, :-1]
    places = np.arange(tied.shape[1], dtype=np.int32)
    lengths = places - np.maximum.accumulate(np.where(tied, -1, places), 1)
    # The commonest value may stand for "unknown", and hide how well the others do.
    rare = values != np.take_along_axis(values, lengths.argmax(1)[:, None], 1)
    rare = rare[:, 1:] & rare[:, :-1]

    def beyond_chance(agreeing: np.ndarray, pairs: np.ndarray | int) -> np.ndarray:
        return np.asarray((agreeing.sum(1) / np.maximum(pairs, 1) - chance) / (1 - chance))

    overall = beyond_chance(same, len(classes) - int(np.count_nonzero(sizes)))
    in_ties = beyond_chance(same & tied & rare, np.maximum((tied & rare).sum(1), len(classes) // 16))
    return np.asarray(
        (overall >= 0.6) | (in_ties >= 0.8) | ((overall >= 0.15) & (beyond_chance(same & rare, rare.sum(1)) >= 0.6))
    )
