"""Columns that number the rows: whole numbers that repeat far less than measurements of that range would."""

import numpy as np

_LEAST_REPEATS = 16  # Expected by chance. That none occurs then has a probability of 1e-7.
_MOST_BLANKS, _MOST_REPEATS = 0.5, 0.05
_EXACT = 2**24  # From here on, float32 rounds neighbouring whole numbers to one.


def may_number(columns: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A loose, quick screen of columns x rows: flag the whole numbers that seldom repeat within a class."""
    if columns.dtype == np.uint8:
        return np.zeros(len(columns), bool)
    flags = ~(columns > np.floor(columns)).any(1)
    whole = columns[flags]
    keys = np.sort(whole.astype(float) * (classes.max() + 1) + classes)
    repeats = (keys[:, 1:] == keys[:, :-1]).sum(1)
    flags[flags] = (repeats < 0.4 * len(classes)) | ((whole >= _EXACT).mean(1) >= 0.5)
    return flags


def numbers_rows(column: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the column numbers the rows within each group, in steps of any size. The rows may be a sample."""
    filled = ~np.isnan(column)
    values, codes = np.unique(column[filled].astype(float), return_inverse=True)
    if filled.mean() < 1 - _MOST_BLANKS or len(values) < 3 or (values % 1).any() or np.ptp(values) > 2**53:
        return False
    keys, step = np.sort(groups[filled] * len(values) + codes), np.gcd.reduce(np.diff(values).astype(int))
    _, starts, sizes = np.unique(keys // len(values), return_index=True, return_counts=True)
    ordered = values[keys % len(values)]
    # The range of a few draws falls short of the range that they were drawn from.
    places = (ordered[starts + sizes - 1] - ordered[starts]) / step * (sizes + 1) / np.maximum(sizes - 1, 1) + 1
    by_chance, repeats = (sizes * (sizes - 1) / 2 / places)[sizes > 2].sum(), (keys[1:] == keys[:-1]).sum()
    allowed = min((by_chance - _LEAST_REPEATS) / 8, _MOST_REPEATS * len(keys))
    return bool(repeats <= allowed)


def is_rounded_number(column: np.ndarray, row_count: int) -> bool:
    """Whether these are about as dense as the numbers of `row_count` rows, and so large that float32 rounds them."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(values) < 5 or (rounding := np.spacing(values[-1])) <= 1:
        return False
    return bool(row_count / 2 <= np.ptp(values.astype(float)) <= 5 * row_count and counts.max() <= 2 * rounding)
