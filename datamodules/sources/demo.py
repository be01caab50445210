"""Generated data with BODMAS's shape, for trying the framework without a download."""

import numpy as np

from datamodules.samples import FeatureSpace, Samples, row_blocks

FAMILIES, ROWS_EACH, WIDTH = 10, 1500, 2381
_VARIANTS, _TRAITS = 4, 24


def read() -> Samples:
    """The same rows on every call: a run's seed chooses among them, as it does for real data.

    A family is a few variants around a centre in a small space of traits. Columns are noisy mixtures
    of the traits, shaped like EMBER's blocks: shares, heavy-tailed counts, and sparse signed hashes.
    """
    rng = np.random.default_rng(2381)
    family = np.repeat(np.arange(FAMILIES), ROWS_EACH)
    variants = rng.normal(size=(FAMILIES, 1, _TRAITS)) + 0.6 * rng.normal(size=(FAMILIES, _VARIANTS, _TRAITS))
    variant = rng.choice(_VARIANTS, len(family), p=[0.55, 0.25, 0.15, 0.05])
    traits = (variants[family, variant] + 0.7 * rng.normal(size=(len(family), _TRAITS))).astype(np.float32)
    mixture = (rng.normal(size=(_TRAITS, WIDTH)) / np.sqrt(2 * _TRAITS)).astype(np.float32)
    magnitudes = rng.uniform(0, 14, 431).astype(np.float32)

    features = traits @ mixture
    for block in row_blocks(features):
        cells = features[block]
        cells += 2 * rng.random(cells.shape, np.float32) - 1
        shares, counts, hashes = np.split(cells, [512, 512 + len(magnitudes)], axis=1)
        shares[:] = np.exp(shares) / 512
        counts[:] = np.floor(np.exp(1.5 * counts + magnitudes))
        hashes[:] = np.trunc(hashes / 1.5)
    names = np.array([f"generated_{letter}" for letter in "abcdefghij"])
    ids = np.strings.add("generated_", np.arange(len(family)).astype(str))
    return Samples(FeatureSpace("demo", generated=True), features, names[family], ids)
