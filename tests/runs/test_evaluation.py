import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, average_precision_score, precision_recall_fscore_support

from datamodules.metrics.class_scores import ClassScores
from datamodules.metrics.evaluation import average_precision, suspicion
from datamodules.quality.duplicates import unseen


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 5)), min_size=1, max_size=30))
def test_averages_equal_scikit_learn_when_classes_are_absent(pairs):
    labels, predicted = np.array(pairs).T
    scores = ClassScores.count(labels, predicted, 7)
    expected = precision_recall_fscore_support(labels, predicted, average="macro", zero_division=0)[:3]
    found = scores.averages(np.ones(7, bool))
    assert list(found.values()) == pytest.approx([accuracy_score(labels, predicted), *expected])


def test_rare_averages_by_hand():
    scores = ClassScores.count(np.array([0, 0, 1, 1, 1, 2]), np.array([0, 1, 1, 1, 0, 0]), 4)
    assert scores.averages(np.arange(4) > 0) == pytest.approx(
        {"accuracy": 1 / 2, "precision": 1 / 3, "recall": 1 / 3, "f1": 1 / 3}
    )
    assert scores.averages(np.arange(4) == 3) == {}


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_average_precision_equals_scikit_learn_with_ties(pairs):
    wanted, scores = np.array([(True, 2), *pairs]).T
    assert average_precision(wanted == 1, scores) == pytest.approx(average_precision_score(wanted, scores))


def test_suspicion_by_hand():
    opinion = np.array([[6.0, 3, 1], [6, 3, 1], [1, 0, 0]])
    assert suspicion(opinion, np.array([0, 2, 0])) == pytest.approx([0.35, 0.75, 0])


def test_unseen_compares_values():
    assert unseen(np.array([[-0.0, 1], [1, 0.5]], "f4"), np.array([[0, 1], [1, 0]], "u1")).tolist() == [False, True]
