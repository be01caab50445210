import subprocess
import sys

import numpy as np
import pytest
from hydra.utils import instantiate
from lightgbm import LGBMClassifier
from scipy.special import softmax
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier
from support import CLASSICAL, blobs, config, read_csv, save_npz, train

import malfit
from datamodules.errors import InputError
from lightning_modules.classical.boosting import MOST_STEP, BoundedBoosting
from lightning_modules.classical.export import export
from lightning_modules.classical.learner import Learner
from lightning_modules.classical.predictors import predict


@pytest.mark.parametrize("name", CLASSICAL)
@pytest.mark.parametrize("present", [[0, 3], [0, 1, 3]])
def test_plain_arrays_predict_as_the_library_does(name, present):
    rng = np.random.default_rng(0)
    labels = rng.choice(present, 200)
    rows, new = (rng.normal(size=(2, 200, 5)) + labels[:, None] / 2).astype("f4")
    estimator = instantiate(config(f"method={name}").method.estimator).fit(rows, labels)
    if name == "svm":
        margins = estimator.decision_function(new)
        expected = softmax(margins if margins.ndim == 2 else np.c_[0 * margins, margins], axis=1)
    else:
        expected = estimator.predict_proba(new)
    assert predict(*export(estimator), 4, new)[:, present] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, "boosted"),
        ({"boosting_type": "dart"}, "boosted"),
        ({"min_child_samples": 500}, "boosted"),
        ({"boosting_type": "rf", "colsample_bytree": 0.5}, "lightgbm"),
        ({"linear_tree": True}, "lightgbm"),
        ({"zero_as_missing": True}, "lightgbm"),
        ({"objective": "multiclassova"}, "lightgbm"),
    ],
)
def test_lightgbm_is_needed_to_predict_only_where_its_trees_are_not_plain(options, kind, monkeypatch):
    monkeypatch.setattr("lightning_modules.classical.trees._TREES_AT_ONCE", 6)
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 200)
    rows, new = (rng.normal(size=(2, 200, 5)) + labels[:, None]).round().astype("f4")
    estimator = LGBMClassifier(n_estimators=10, verbose=-1, **options).fit(rows, labels)
    assert export(estimator)[0] == kind
    assert predict(*export(estimator), 3, new) == pytest.approx(estimator.predict_proba(new), abs=1e-5)


def test_lightgbm_fits_many_small_families(real_data):
    stored = np.load(real_data / "gen_apigraph_drebin/2012-01to2012-12_selected.npz")
    malware = np.flatnonzero(stored["y_train"])
    rows, families = stored["X_train"][malware].astype("f4"), stored["y_train"][malware]
    estimator = instantiate(config("method=lightgbm", "method.estimator.n_estimators=20").method.estimator)
    assert estimator.fit(rows, families).score(rows, families) > 0.95
    assert estimator.set_params(max_delta_step=0).fit(rows, families).score(rows, families) < 0.7


def test_a_very_deep_lightgbm_tree_is_saved():
    rows, labels = np.eye(2400, dtype="f4"), np.arange(2400) % 2
    options = {"num_leaves": 1300, "min_child_samples": 1, "min_data_in_bin": 1, "n_estimators": 1, "verbose": -1}
    kind, arrays = export(LGBMClassifier(**options).fit(rows, labels))
    assert kind == "lightgbm" and (predict(kind, arrays, 2, rows).argmax(1) == labels).all()


@pytest.mark.parametrize("name", CLASSICAL)
@pytest.mark.parametrize("flags", [False, True])
def test_a_run_writes_a_model_that_predicts_as_it_did(tmp_path, name, flags):
    arrays = blobs(sizes=(60, 60, 1), width=100)
    if flags:
        arrays |= {key: arrays[key] > 3.5 for key in ("X_train", "X_test")}
    assert train(tmp_path, *save_npz(tmp_path / "a.npz", arrays), f"method={name}")["test/accuracy"] > 0.55
    predicted = [int(line["predicted"]) for line in read_csv(tmp_path / "predictions.csv")]
    assert malfit.load(tmp_path).predict(arrays["X_test"]).tolist() == predicted
    assert len(read_csv(tmp_path / "suspects.csv")) == 121


def test_selection_helps_a_learner_that_memorises(tmp_path):
    noisy = [*save_npz(tmp_path / "a.npz", blobs(sizes=[200] * 4)), "data.noise_rate=0.4", "method=decision_tree"]
    plain, selected = (train(tmp_path, *noisy, f"method.select={choice}") for choice in (False, True))
    assert selected["test/accuracy"] > plain["test/accuracy"] + 0.1
    assert plain["train/suspects_average_precision"] > plain["train/noise_rate"] + 0.05


def test_a_row_is_not_scored_by_a_model_that_has_seen_its_copy():
    """The labels are random, so only a copy can tell them."""
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(100, 4)).astype("f4").repeat(5, 0), rng.integers(2, size=100).repeat(5)
    result = Learner(estimator=DecisionTreeClassifier()).fit(rows, labels, 2, 0)
    assert (result.opinion.argmax(1) == labels).mean() < 0.65
    assert (result.probabilities(rows).argmax(1) == labels).all()


def test_weighting_helps_the_rare_class(tmp_path, npz):
    weak = [*npz, "method=logistic_regression", "method.estimator.C=0.001"]
    plain, weighted = (train(tmp_path, *weak, f"method.reweight={choice}") for choice in (False, True))
    assert weighted["test/rare_accuracy"] > plain["test/rare_accuracy"] + 0.5


@pytest.mark.parametrize("choice", ["trainer=ddp", "backbone=cnn", "method.select=true"])
def test_senseless_combinations_are_refused_by_name(tmp_path, npz, choice):
    with pytest.raises(InputError, match=choice):
        train(tmp_path, *npz, "method=svm", choice)


def test_no_network_no_torch(tmp_path, npz):
    script = "import sys, train, malfit.commands.report.write; train.main(); assert 'torch' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", script, *npz, "method=decision_tree", f"hydra.run.dir={tmp_path}"], check=True
    )


def test_boosting_bounds_its_steps_on_rare_classes_and_is_the_librarys_otherwise():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 4)).astype("f4")
    rare = np.where(rng.random(600) < 0.9, 0, rng.integers(1, 12, 600))
    options = {"n_estimators": 30, "learning_rate": 0.5, "random_state": 0}
    plain, bounded = (kind(**options).fit(rows, rare) for kind in (GradientBoostingClassifier, BoundedBoosting))
    largest = [max(np.abs(tree.tree_.value).max() for tree in model.estimators_.flat) for model in (plain, bounded)]
    assert largest[0] > 10 * MOST_STEP and largest[1] == MOST_STEP
    assert bounded.score(rows, rare) > 0.95

    even, options = rows[:, 0] + rng.normal(size=600) > 0, {"n_estimators": 10, "random_state": 0}
    plain, bounded = (kind(**options).fit(rows, even) for kind in (GradientBoostingClassifier, BoundedBoosting))
    assert bounded.predict_proba(rows) == pytest.approx(plain.predict_proba(rows))
