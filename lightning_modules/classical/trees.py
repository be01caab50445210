"""Decision trees as plain arrays, which predict without the library that grew them."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numba
import numpy as np

from datamodules.runtime.threads import for_rows

_TREES_AT_ONCE = 2000  # As JSON they take many times their own memory.


def from_booster(booster: Any) -> dict[str, np.ndarray]:
    """The trees of a LightGBM model with constant leaves, of numbers without gaps. They add up to classes' scores."""
    nodes: list[tuple[int, int, int]] = []
    thresholds: list[float] = []
    leaves: list[list[float]] = []

    def add(node: dict[str, Any]) -> int:
        nodes.append((-1, len(leaves), len(leaves)))
        thresholds.append(node.get("threshold", 0.0))
        place = len(nodes) - 1
        if "leaf_value" in node:
            leaves.append([node["leaf_value"]])
        else:
            nodes[place] = node["split_feature"], add(node["left_child"]), add(node["right_child"])
        return place

    lines = booster.num_model_per_iteration()  # Two classes have one, which scores the second.
    step = 1 + _TREES_AT_ONCE // lines
    parts = (booster.dump_model(step, start)["tree_info"] for start in range(0, booster.current_iteration(), step))
    trees = enumerate(chain.from_iterable(parts))
    roots = [(add(tree["tree_structure"]), number % lines + (lines == 1)) for number, tree in trees]
    tables = {"trees": np.array(roots, np.int32), "nodes": np.array(nodes, np.int32)}
    return tables | {
        "classes": np.arange(max(2, lines)),
        "thresholds": np.array(thresholds, float),
        "leaves": np.array(leaves, float),
    }


def leaf_sums(arrays: Mapping[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    """Rows x classes: the sum over trees of the leaf that each row reaches."""
    sums = np.zeros((len(features), len(arrays["classes"])))
    tables = arrays["trees"], arrays["nodes"], arrays["thresholds"], arrays["leaves"]
    for_rows(lambda rows: _add_leaves(features[rows], *tables, sums[rows]), len(features))
    return sums


@numba.njit(cache=True, boundscheck=True, nogil=True)
def _add_leaves(
    features: np.ndarray,
    trees: np.ndarray,
    nodes: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A tree is (root, first class it adds to). A node is (column, left, right), or (-1, leaf, leaf).

    All rows go down a level together, so that no branch depends on a value and none waits for another's load.
    """
    places, moving = np.empty(len(features), np.uint32), np.empty(len(features), np.uint32)
    for root, first_class in trees:
        for row in range(len(features)):
            places[row], moving[row] = root, row
        count = len(features) * (nodes[root, 0] >= 0)
        while count:
            left = 0
            for row in moving[:count]:
                node = places[row]
                goes_left = features[row, np.uint32(nodes[node, 0])] <= thresholds[node]
                child = np.uint32(nodes[node, np.uint32(2 - goes_left)])
                if child <= node:
                    raise ValueError("The model's trees are damaged.")
                places[row], moving[np.uint32(left)] = child, row
                left += nodes[child, 0] >= 0
            count = left
        for row in range(len(features)):
            leaf = np.uint32(nodes[places[row], 1])
            for k in range(leaves.shape[1]):
                sums[row, np.uint32(first_class + k)] += leaves[leaf, k]
