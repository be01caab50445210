"""Scout's detector: boosted trees and a support vector machine, whose logits of malware are averaged."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from datamodules.quality.duplicates import digests, grouped, replaced
from lightning_modules.classical.matrices import for_library
from lightning_modules.classical.trees import from_booster, leaf_sums
from lightning_modules.drift.scout import similarity

_TREES = {"num_leaves": 31, "learning_rate": 0.25, "feature_fraction": 0.5, "min_data_in_leaf": 10, "lambda_l2": 1}
_FIXED = {"objective": "binary", "deterministic": True, "force_row_wise": True, "verbose": -1}
_ROUNDS, _COST, _LOGIT_AT_MARGIN, _NOVELTY = 60, 3, 4, 2
_LEAN = 0.25  # Towards malware: drift hides more of it than it raises false alarms.
_CELLS_FOR_THREADS = 2**21


@dataclass(frozen=True)
class Views:
    """For each row: the logit of malware, that tempered as far as the row is novel, and the probability of an error."""

    logits: np.ndarray
    priors: np.ndarray
    uncertainty: np.ndarray


class Committee:
    """`arrays` are its saved form. A vector whose key is in `answered` gets its label posterior, from `beliefs`."""

    trusted_logits: np.ndarray | None = None  # See `Coreset.logits_under`.

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = dict(arrays)
        self.cuts = similarity.Cuts(arrays["columns"], arrays["cuts"], arrays["below"])
        if arrays["support"].shape != (arrays["weights"].size, self.cuts.words) or arrays["support"].dtype != np.int64:
            raise ValueError("its support rows are damaged")

    @classmethod
    def fit(cls, features: np.ndarray, labels: np.ndarray, weights: np.ndarray, seed: int) -> "Committee":
        """On scaled rows, with malware as class 1."""
        with ThreadPoolExecutor(1) as thread:
            trees = thread.submit(fit_trees, features, labels, weights, seed)
            bits = (cuts := similarity.Cuts.fit(features))(features)
            signed = similarity.fit_machine(bits, labels, _COST * weights)
        machine = vars(cuts) | {"support": bits[signed != 0], "weights": signed[signed != 0]}
        known = {"answered": np.empty(0, np.uint64), "beliefs": np.empty(0)}
        return cls(from_booster(trees.result()) | machine | known)

    def views(self, features: np.ndarray, keys: np.ndarray | None = None) -> Views:
        """`keys` are the rows' `keys_of`, if those are at hand."""
        keys = keys_of(features) if keys is None else keys
        margins, nearest = similarity.margins(self.cuts(features), self.arrays["support"], self.arrays["weights"])
        members = np.stack([leaf_sums(self.arrays, features)[:, 1], _LOGIT_AT_MARGIN * margins]) + _LEAN
        tempered = members / (1 + _NOVELTY * (1 - nearest))
        probabilities = expit(tempered).mean(0)
        logits = replaced(members.mean(0), keys, self.arrays["answered"], self.arrays["beliefs"])
        return Views(logits, tempered.mean(0), np.minimum(probabilities, 1 - probabilities))

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """Rows x 2."""
        keys, first, vector = vectors_of(features)
        return as_probabilities(self.views(features[first], keys).logits[vector])


def keys_of(features: np.ndarray) -> np.ndarray:
    """A name for each row's vector, whichever type the rows come as."""
    return digests(features, np.float32)


def vectors_of(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct vectors' sorted keys, the first row of each, and each row's vector."""
    return grouped(keys_of(features))


def as_probabilities(logits: np.ndarray) -> np.ndarray:
    return expit(np.stack([-logits, logits], 1)).astype(np.float32)


def fit_trees(
    features: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None,
    seed: int,
    watched: tuple[np.ndarray, np.ndarray] | None = None,
) -> Any:
    """A LightGBM booster. It stops early once its loss rises on the `watched` features and labels."""
    import lightgbm

    matrix = for_library(features)
    threads = int(matrix.size < _CELLS_FOR_THREADS)  # On few cells they would mostly wait for each other. 0 is all.
    options = _TREES | _FIXED | {"seed": seed, "num_threads": threads, "early_stopping_round": 10 if watched else 0}
    rows = lightgbm.Dataset(matrix, labels, weight=weights)
    others = [rows.create_valid(for_library(watched[0]), watched[1])] if watched else None
    return lightgbm.train(options, rows, _ROUNDS, others)
