import numpy as np
import pytest
from support import read_csv, train

from lightning_modules.classical.pool import VARIANCES, empty_pool, judge, scores, step
from lightning_modules.drift.droidevolver import stream

SUM, VOTE = np.array([0.3, 0.7, 0]), np.array([0.3, 1, 1])


def test_each_learners_first_step():
    pool = empty_pool(2)
    for learner in range(5):
        step(pool["vectors"], pool["counts"], learner, np.ones(2, "f4"), np.arange(2), 1, 0.0)
    assert scores(pool, np.eye(2, dtype="f4"))[0] == pytest.approx([0.5, 1, 1 / 3, 1, 1 / 11])
    assert pool["vectors"][VARIANCES].tolist() == [0.5, 0.5]
    step(pool["vectors"], pool["counts"], 3, np.ones(2, "f4"), np.arange(2), 1, 2.0)
    assert scores(pool, np.eye(2, dtype="f4"))[0, 3] == 0.5, "RDA divides by its count even without a loss"


def test_ageing_is_a_rank_among_a_learners_own_scores():
    buffer, found = np.tile([0.5, 1, 2, 4, -9], (5, 1)), np.array([1, 4, 0.5, 2, -9])
    assert judge(found, buffer, SUM, 0)[1].tolist() == [True, False, False, False, False]
    assert judge(found, buffer, VOTE, 0)[1].tolist() == [True, True, False, True, True]


def test_the_sum_and_the_vote_differ():
    found = np.array([10.0, -1, -1, 5, 5])
    buffer = found[:, None] * np.array([[1, 1, 2, 2]] * 3 + [[1, 2, 2, 2]] * 2)
    assert judge(found, buffer, SUM, 0)[0] > 0.5
    assert judge(found, buffer, VOTE, 0)[0] == pytest.approx(1 / 3)


def test_buffered_scores_are_refreshed():
    rng, pool = np.random.default_rng(0), empty_pool(6)
    pool["vectors"][:5], pool["counts"][:] = rng.normal(size=(5, 6)), 3
    rows = (rng.normal(size=(220, 6)) * (rng.random((220, 6)) < 0.5)).astype("f4")
    buffer, columns = scores(pool, rows[:20]).T.copy(), rows[:20].T.copy()
    assert (
        stream(pool["vectors"], pool["counts"], buffer, VOTE, columns, rows[20:], rng.integers(20, size=(200, 2))) > 50
    )
    assert buffer == pytest.approx(scores(pool, columns.T.copy()).T)


@pytest.mark.parametrize("name", ["droidevolver", "droidevolver_pp"])
def test_updates_can_be_switched_off(tmp_path, months, name):
    for updates in (True, False):
        train(tmp_path, *months, f"method={name}", f"method.updates={updates}")
        assert {line["pseudo_labels"] != "0" for line in read_csv(tmp_path / "months.csv")} == {updates}
