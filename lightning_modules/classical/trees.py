"""Decision trees as plain arrays, which predict without the library that grew them."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np


def from_booster(booster: Any) -> dict[str, np.ndarray]:
    """The trees of a two-class LightGBM model of numbers without gaps. They add up to the second class's log-odds."""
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

    roots = [(add(tree["tree_structure"]), 1) for tree in booster.dump_model()["tree_info"]]
    tables = {"trees": np.array(roots, np.int32), "nodes": np.array(nodes, np.int32)}
    return tables | {
        "classes": np.arange(2),
        "thresholds": np.array(thresholds, float),
        "leaves": np.array(leaves, float),
    }


def leaf_sums(arrays: Mapping[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    """Rows x classes: the sum over trees of the leaf that each row reaches."""
    sums = np.zeros((len(features), len(arrays["classes"])))
    _add_leaves(features, arrays["trees"], arrays["nodes"], arrays["thresholds"], arrays["leaves"], sums)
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
    """A tree is (root, first class it adds to). A node is (column, left, right), or (-1, leaf, leaf)."""
    for root, first_class in trees:
        for row in range(len(features)):
            node = root
            while nodes[node, 0] >= 0:
                child = nodes[node, 1 if features[row, nodes[node, 0]] <= thresholds[node] else 2]
                if child <= node:
                    raise ValueError("The model's trees are damaged.")
                node = child
            for k in range(leaves.shape[1]):
                sums[row, first_class + k] += leaves[nodes[node, 1], k]
