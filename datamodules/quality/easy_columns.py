"""Real-valued columns that tell the labels because the data is easy, as in generated Gaussian blobs."""

import numpy as np

from datamodules.labels.classes import numbered
from datamodules.quality.column_scores import LIMIT, balanced_weights, error_ratio

_SLACK = 0.025  # The error ratio by which the other columns may do worse.
_SAME_SPREAD, _SIMILAR_SPREAD = 1.3, 2.5  # Factors between standard deviations within the classes.
_OVERLAP = 5  # Standard deviations between the means of classes that still overlap.


def easy_columns(columns: np.ndarray, classes: np.ndarray, ratios: dict[int, float]) -> set[int]:
    """Of the suspects, the real-valued ones whose labels other real-valued columns of their scale tell as well.

    Args:
        columns: Columns x rows.
        classes: The class of each row.
        ratios: The error ratio of each suspect, by its place among the columns.
    """
    places = np.flatnonzero((columns > np.floor(columns)).any(1))
    if not (suspect := np.isin(places, list(ratios))).any():
        return set()
    cells, classes = columns[places].T.astype(float), numbered(classes)[1]
    means = _class_means(cells, classes)
    spread = np.sqrt(np.nanmean((cells - means[classes]) ** 2, 0))
    varies = spread > 1e-9 * np.nanmax(abs(means), 0)
    if (suspect & varies).sum() == len(columns) > 1:  # No column would be left.
        return set(ratios)
    if not (unsuspected := varies & ~suspect).any():
        return set()
    cells, weights = (cells - np.nanmean(cells, 0)) / np.where(varies, spread, np.inf), balanced_weights(classes)

    def ratio(chosen: np.ndarray) -> float:
        return error_ratio(_centroid_mistakes(cells[:, chosen], classes), classes, weights)

    def between(low: float, high: float, factor: float) -> np.ndarray:
        return (low / factor <= spread) & (spread <= high * factor)

    similar = between(spread[unsuspected].min(), spread[unsuspected].max(), _SIMILAR_SPREAD)
    same = between(usual := float(np.median(spread[unsuspected])), usual, _SAME_SPREAD)
    # A suspect speaks for another only if it looks like a blob's coordinate, so that leaks do not hide each other.
    speaks = unsuspected | (same & (np.nanmax(means, 0) - np.nanmin(means, 0) < _OVERLAP * (len(means) - 1) * spread))
    of_unsuspected = ratio(unsuspected)
    return {
        place
        for at, place in zip(np.flatnonzero(suspect), places[suspect].tolist(), strict=True)
        if (similar[at] and of_unsuspected <= ratios[place] + _SLACK)
        or (same[at] and ratio(speaks & (places != place)) <= 2 * LIMIT)
    }


def _class_means(cells: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Classes x columns, without the missing cells. NaN where a class has none but those."""
    members = (np.arange(classes.max() + 1)[:, None] == classes).astype(float)
    with np.errstate(invalid="ignore"):
        return np.asarray(members @ np.nan_to_num(cells) / (members @ ~np.isnan(cells)))


def _centroid_mistakes(cells: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Flag the rows that lie nearer to another class's mean than to that of their own class's other rows."""
    means, sizes, present = np.nan_to_num(_class_means(cells, classes)), np.bincount(classes), ~np.isnan(cells)
    cells = np.nan_to_num(cells)
    distances = (cells**2).sum(1)[:, None] - 2 * cells @ means.T + present @ (means**2).T
    distances[np.arange(len(classes)), classes] *= (sizes / np.maximum(sizes - 1, 1))[classes] ** 2
    return np.asarray(distances.argmin(1) != classes)
