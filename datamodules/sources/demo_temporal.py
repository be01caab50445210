"""Generated apps whose malware drifts a little every month, for trying the monthly methods without a download."""

import numpy as np

from datamodules.samples import FeatureSpace, Samples

MONTHS, ROWS_EACH, WIDTH = np.arange("2020-01", "2022-07", dtype="datetime64[M]"), 2000, 800
_KINDS, _HABITS, _FAMILIES, _MARKS = 40, 20, 8, 12
_HABIT_CHANGE, _MARK_CHANGE = 0.02, 0.07


def read() -> Samples:
    """The same rows on every call.

    An app shows most of its kind's habits, and a few flags at random. Malware is such an app with most
    of its family's marks added. Each month some habits and more marks move to other columns. The share
    of malware varies between 15% and 25%.
    """
    rng = np.random.default_rng(2020)
    habits, marks = rng.integers(WIDTH // 2, size=(_KINDS, _HABITS)), rng.integers(WIDTH, size=(_FAMILIES, _MARKS))
    sizes = 1 / np.arange(2, 2 + _FAMILIES)
    features = np.empty((len(MONTHS), ROWS_EACH, WIDTH), np.uint8)
    family = np.empty((len(MONTHS), ROWS_EACH), int)
    rows = np.arange(ROWS_EACH)[:, None]
    for flags, of_row in zip(features, family, strict=True):
        malicious = rng.random(ROWS_EACH) < rng.uniform(0.15, 0.25)
        of_row[:] = np.where(malicious, rng.choice(_FAMILIES, ROWS_EACH, p=sizes / sizes.sum()), -1)
        flags[:] = rng.random(flags.shape, np.float32) < 0.01
        flags[rows, habits[rng.integers(_KINDS, size=ROWS_EACH)]] |= rng.random((ROWS_EACH, _HABITS)) < 0.7
        flags[rows, marks[of_row]] |= (rng.random((ROWS_EACH, _MARKS)) < 0.75) & malicious[:, None]
        for columns, change, width in [(habits, _HABIT_CHANGE, WIDTH // 2), (marks, _MARK_CHANGE, WIDTH)]:
            moved = rng.random(columns.shape) < change
            columns[moved] = rng.integers(width, size=moved.sum())
    names = np.array([*(f"generated_{letter}" for letter in "abcdefgh"), ""])[family.ravel()]
    return Samples(
        FeatureSpace("demo_temporal", generated=True),
        features.reshape(-1, WIDTH),
        np.where(names == "", "benign", "malware"),
        np.strings.add("generated_", np.arange(family.size).astype(str)),
        names,
        np.repeat(MONTHS.astype(str), ROWS_EACH),
    )
