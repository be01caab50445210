"""Fitted estimators as plain arrays, which open under any later version of their library."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from datamodules.errors import InputError
from lightning_modules.classical.trees import from_booster, leaf_sums


def export(estimator: Any) -> tuple[str, dict[str, np.ndarray]]:
    """The kind and arrays from which `predictors.predict` gives the estimator's probabilities.

    An SVM has none, and gets the softmax of its margins.
    """
    arrays, count = {"classes": estimator.classes_}, len(estimator.classes_)
    if hasattr(estimator, "booster_"):
        if _are_plain_trees(text := estimator.booster_.model_to_string()):
            with suppress(RecursionError):  # From a tree that is a thousand levels deep.
                return "boosted", from_booster(estimator.booster_) | arrays | {"bias": np.zeros(count)}
        return "lightgbm", arrays | {"text": np.frombuffer(text.encode(), np.uint8)}
    if hasattr(estimator, "coef_"):
        weights, bias = np.zeros((estimator.n_features_in_, count)), np.zeros(count)
        lines = len(estimator.coef_)  # Two classes have one, which scores the second.
        weights[:, -lines:], bias[-lines:] = estimator.coef_.T, estimator.intercept_
        return "linear", arrays | {"weights": weights, "bias": bias}
    # Late, as these imports would be a tenth of a small LightGBM run.
    from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    if isinstance(estimator, DecisionTreeClassifier | RandomForestClassifier):
        trees = [tree.tree_ for tree in getattr(estimator, "estimators_", [estimator])]
        return "forest", arrays | _joined((tree, tree.value[:, 0] / len(trees), 0) for tree in trees)
    if isinstance(estimator, AdaBoostClassifier):  # SAMME: a vote for one class is a vote against the others.
        votes = (count * np.eye(count) - 1) / (count - 1) ** 2 / estimator.estimator_weights_.sum()
        stages = zip(estimator.estimators_, estimator.estimator_weights_, strict=False)
        arrays |= _joined((tree.tree_, weight * votes[tree.tree_.value[:, 0].argmax(1)], 0) for tree, weight in stages)
        return "boosted", arrays | {"bias": np.zeros(count)}
    if isinstance(estimator, GradientBoostingClassifier) and estimator.loss == "log_loss":
        lines = estimator.estimators_.shape[1]
        arrays |= _joined(
            (tree.tree_, estimator.learning_rate * tree.tree_.value[:, 0], count - lines + line)
            for (_, line), tree in np.ndenumerate(estimator.estimators_)
        )
        origin = np.zeros((1, estimator.n_features_in_), np.float32)  # Any row shows what the trees start from.
        bias = -leaf_sums(arrays, origin)[0]
        bias[-lines:] += estimator.decision_function(origin).ravel()
        return "boosted", arrays | {"bias": bias}
    raise InputError(f"method.estimator: {estimator} cannot be saved as plain arrays.")


def _are_plain_trees(text: str) -> bool:
    """Whether a LightGBM model is the softmax of constant leaves, behind splits that only compare (type 2)."""
    usual = re.search(r"(?m)^objective=(binary sigmoid:1|multiclass num_class:\d+)$", text)
    return bool(usual) and not re.search(r"(?m)^(average_output|is_linear=1|decision_type=.*[^2 \n])", text)


def _joined(trees: Iterable[tuple[Any, np.ndarray, int]]) -> dict[str, np.ndarray]:
    """One table of nodes from scikit-learn trees, each with a value for every node and the first class it scores."""
    roots, nodes, thresholds, leaves = [], [], [], []
    node_count = leaf_count = 0
    for tree, values, first_class in trees:
        is_leaf = tree.children_left < 0
        branches = np.stack([tree.feature, node_count + tree.children_left, node_count + tree.children_right], 1)
        branches[is_leaf, 0], branches[is_leaf, 1:] = -1, leaf_count + np.arange(is_leaf.sum())[:, None]
        roots.append((node_count, first_class))
        nodes.append(branches.astype(np.int32))
        thresholds.append(tree.threshold)
        leaves.append(values[is_leaf].astype(np.float32))
        node_count, leaf_count = node_count + len(is_leaf), leaf_count + is_leaf.sum()
    parts = {"nodes": nodes, "thresholds": thresholds, "leaves": leaves}
    return {"trees": np.array(roots, np.int32)} | {name: np.concatenate(part) for name, part in parts.items()}
