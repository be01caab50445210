import numpy as np
import pytest
import torch
from support import method_on, read_csv, train

from datamodules.oracle import Labelled
from lightning_modules.drift import morph_paper
from lightning_modules.drift.morph import Morph
from lightning_modules.drift.morph_paper import MorphPaper, select


def test_algorithm_1():
    chance = np.array([0.95, 0.55, 0.7, 0.3, 0.01, 0.2, 0.05, 0.65])
    odds, rng = np.log(chance / (1 - chance)), np.random.default_rng(0)
    benign, malware = select(odds, 0.6, 0, None, rng)
    assert (benign.tolist(), sorted(malware)) == ([4, 6, 5], [0, 2, 7])
    assert [len(side) for side in select(odds, 0.6, 0.9, None, rng)] == [2, 2]
    capped = [select(odds, 0.6, 0, 1, rng) for _ in range(30)]
    assert {(int(b[0]), int(m[0])) for b, m in capped} == {(4, 0), (4, 2), (4, 7)}


def test_batches_pair_every_initial_row_with_a_pseudo_labelled_one(tmp_path, months, monkeypatch):
    plans, batches = [], MorphPaper.batches
    monkeypatch.setattr(MorphPaper, "batches", lambda self: plans.append(batches(self)) or plans[-1])
    train(tmp_path, *months, "method=morph_paper")
    for plan, line in zip(plans, read_csv(tmp_path / "months.csv"), strict=True):
        labelled, pseudo = map(torch.cat, zip(*plan, strict=True))
        assert all(len(a) == len(b) for a, b in plan)
        assert sorted(labelled.tolist()) == list(range(400))
        assert set(pseudo.tolist()) == set(range(400, 400 + int(line["pseudo_labels"])))


@pytest.mark.parametrize(("alternate", "kinds"), [(True, ["L", "P"] * 2), (False, ["LP"] * 4)])
def test_with_active_learning(tmp_path, months, alternate, kinds):
    train(tmp_path, *months, "method=morph_paper", "labels_per_month=5", f"method.alternate={alternate}")
    lines = read_csv(tmp_path / "months.csv")
    assert ["L" * (x["labels_used"] == "5") + "P" * (x["pseudo_labels"] != "0") for x in lines] == kinds


def test_the_guard_undoes_poisoned_updates_and_says_why(tmp_path, months, monkeypatch):
    monkeypatch.setattr(morph_paper, "select", lambda odds, *_: (np.argsort(odds)[-20:], np.argsort(odds)[:20]))
    strong = [*months, "method.pseudo_lr=0.03", "method.pseudo_weight=10"]
    static = train(tmp_path / "static", *months, "method=static")
    assert train(tmp_path, *strong, "method=morph_paper")["months/mean_f1"] < static["months/mean_f1"] - 0.2
    assert train(tmp_path, *strong, "method=morph", "method.halvings=0") == static
    assert all(line["note"].startswith("undone: it ") for line in read_csv(tmp_path / "month_details.csv"))


@pytest.mark.parametrize(
    ("errors", "flagged", "reason"),
    [
        ([0.01, 0.1], range(12), ""),
        ([0.03, 0.1], range(12), "3.0% of the held-back benign"),
        ([0.01, 0.2], range(12), "20.0% of the held-back malware"),
        ([0.01, 0.1], range(16), "flags 16.0% of the month, the anchor 10.0%, and the limit is 15.0%"),
        ([0.01, 0.1], range(2, 13), "changes 5 verdicts"),
    ],
)
def test_each_check(errors, flagged, reason):
    """The training rows are a fifth malware, and the anchor flags rows 0 to 9 of 100."""
    guard = Morph(method_on([0, 1]).task)
    guard.initial, guard._errors = Labelled(None, np.array([0, 0, 0, 0, 1]), None), lambda: errors
    guard.memory = {"errors": [0.01, 0.1], "shares": np.array([0.2, 0.15, 0.1, 0.05])}
    harm = guard._harm(np.arange(100) < 10, np.isin(range(100), flagged) - 0.5, 0.1, guard._allowance(0.1))
    assert reason in harm and bool(reason) == bool(harm)


def test_the_guard_lets_it_follow_gradual_drift(tmp_path):
    small = ["data=demo_temporal", "recipe.hidden=[64]", "data.test_months=2020-07..2021-06", "recipe.lr_milestones=[]"]
    static = train(tmp_path, *small, "method=static")
    assert (
        train(tmp_path, *small, "method=morph", "method.pseudo_lr=1e-3")["months/mean_f1"]
        > static["months/mean_f1"] + 0.05
    )
