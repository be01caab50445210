"""malfit.Classifier, as scikit-learn and its users call it."""

import logging
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from safetensors.numpy import load_file
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from support import METHODS, NEURAL, blobs, read_csv, save_npz, train

import malfit
from malfit import Classifier, InputError
from malfit.cli import parse

ROWS = blobs(sizes=(60, 60, 60))
X, Y = ROWS["X_train"], ROWS["y_train"]
SMALL = {"max_epochs": 5, "hidden": [16], "lr": 0.05, "precision": 32}
FRAME = pd.DataFrame(X[:, :6], columns=list("uvwxyz")).assign(packer=np.array(["upx", "none"])[np.arange(180) % 2])
pytestmark = pytest.mark.filterwarnings("ignore:Possible label leakage")


def linear(**settings):
    return Classifier("logistic_regression", **settings)


class Narrow(torch.nn.Linear):
    def __init__(self, width, classes):
        super().__init__(width, classes)


@pytest.mark.parametrize("estimator", [linear(), Classifier("vanilla", **SMALL)], ids=["classical", "neural"])
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("name", [name for name in METHODS if name != "differential_training"])  # It takes two classes.
def test_every_method_learns_with_a_class_of_one_row_and_is_pickled(name):
    settings = SMALL if name in NEURAL else {}
    fitted = pickle.loads(pickle.dumps(Classifier(name, **settings))).fit(X, np.r_[7, Y[1:]])
    copy = pickle.loads(pickle.dumps(fitted))
    assert np.array_equal(copy.predict_proba(X), fitted.predict_proba(X))
    assert copy.classes_.tolist() == [0, 1, 2, 7] and copy.score(ROWS["X_test"], ROWS["y_test"]) > 0.9


@pytest.mark.parametrize(("name", "share"), [("sift", 0), ("morse", 0.2), ("logistic_regression", 0.2)])
def test_it_trains_the_weights_of_train_py(tmp_path, name, share):
    recipe = {"hidden": [32, 32], "epochs": 8, "warm_up_epochs": 3, "reweight_from": 5, "lr_milestones": [6]}
    settings = {f"recipe__{key}": value for key, value in recipe.items()} if name in NEURAL else {}
    train(tmp_path, *save_npz(tmp_path / "a.npz", ROWS), f"method={name}", "seed=3", f"data.validation_share={share}")
    Classifier(name, random_state=3, validation_share=share, **settings).fit(X, Y).save(tmp_path / "own")
    theirs, ours = (load_file(tmp_path / folder / "weights.safetensors") for folder in ("model", "own"))
    assert theirs.keys() == ours.keys() and all(np.array_equal(theirs[key], ours[key]) for key in ours)


@pytest.mark.parametrize(
    "names",
    [[False, True], [-1, 0, 1], ["", "NA", "b"], [0.5, 1.0, 2.5], ["1", "01", "1.0"], np.array(["x", "y"], object)],
)
def test_labels_come_back_as_they_were_given(tmp_path, names):
    labels = np.asarray(names)[Y.clip(max=len(names) - 1)]
    fitted = linear().fit(X.tolist(), labels)
    assert fitted.classes_.tolist() == sorted(names)
    assert np.array_equal(fitted.predict(X), labels) and fitted.predict(X).dtype == labels.dtype
    fitted.save(tmp_path)
    assert malfit.load(tmp_path).predict(X).tolist() == labels.tolist()


@pytest.mark.parametrize("labels", [[None, *"ab" * 89, "a"], [np.nan, *Y[1:]], pd.array([None, *"ab" * 89, "a"])])
def test_a_missing_label_is_refused(labels):
    with pytest.raises(ValueError, match=r"missing labels|NaN"):
        linear().fit(X, labels)


def test_classes_of_one_row_may_be_the_most():
    assert linear().fit(X, np.r_[3:8, Y[5:]]).predict_proba(X).shape == (180, 8)


@pytest.mark.parametrize("frame", [FRAME, pl.DataFrame(FRAME.to_dict("list"))], ids=["pandas", "polars"])
def test_a_frame_with_text_is_matched_by_name_here_and_by_the_command(tmp_path, frame):
    fitted = linear().fit(frame, pd.Series(Y == 1))
    assert fitted.feature_names_in_.tolist() == list(FRAME) and fitted.n_features_in_ == 7
    assert np.array_equal(fitted.predict_proba(frame[list(FRAME)[::-1]]), fitted.predict_proba(FRAME))
    with pytest.raises(InputError, match="'u'"):
        fitted.predict(frame[list(FRAME)[1:]])
    fitted.save(tmp_path / "model")
    FRAME.to_csv(tmp_path / "new.csv", index=False)
    parse(["predict", *(str(tmp_path / name) for name in ("model", "new.csv")), "-o", str(tmp_path / "out.csv")])()
    assert [line["verdict"] for line in read_csv(tmp_path / "out.csv")] == list(map(str, fitted.predict(frame)))


def test_sparse_rows_and_missing_cells():
    flags = (X > 0).astype(float)
    expected = linear().fit(flags, Y).predict_proba(flags)
    assert np.array_equal(linear().fit(sparse.coo_matrix(flags), Y).predict_proba(sparse.csc_array(flags)), expected)
    gaps = np.where(np.eye(*X.shape), np.nan, X)
    assert linear().fit(X, Y).score(gaps, Y) == linear().fit(gaps, Y).score(X, Y) == 1


@pytest.mark.parametrize("estimator", [Classifier(**SMALL), linear(validation_share=0.3)])
def test_suspects_are_the_planted_labels(estimator):
    given, wrong = Y.copy(), np.arange(0, 180, 20)
    given[wrong] = (Y[wrong] + 1) % 3
    estimator.fit(X, np.array(["a", "b", "c"])[given])
    assert sorted(estimator.suspects_) == list(range(180)) and set(estimator.suspects_[:12]) >= set(wrong)
    assert np.median(estimator.suspect_scores_[wrong]) > 0.7 > 0.3 > np.median(estimator.suspect_scores_)
    assert (estimator.suggested_labels_[wrong] == np.array(["a", "b", "c"])[Y[wrong]]).sum() >= 8


def test_settings_are_searched_by_short_and_full_names():
    pipeline = make_pipeline(PCA(5), Classifier("vanilla", max_epochs=3, hidden=(16,), trainer__gradient_clip_val=9))
    search = GridSearchCV(pipeline, {"classifier__lr": np.array([0, 0.1])}, cv=2, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"classifier__lr": 0.1} and search.best_score_ > 0.9
    assert search.cv_results_["mean_test_score"][0] < 0.8
    grid = {"method__estimator__max_depth": [1, 5], "method": ["decision_tree"], "min_samples_leaf": [2]}
    assert GridSearchCV(Classifier(), grid, cv=2).fit(X, Y).best_params_["method__estimator__max_depth"] == 5
    assert clone(linear(C=3)).set_params(C=4, random_state=1).get_params().items() >= {("C", 4), ("random_state", 1)}


def test_workers_and_calibration():
    assert (
        cross_val_score(linear(), FRAME, Y, cv=2, n_jobs=2).tolist()
        == cross_val_score(linear(), FRAME, Y, cv=2).tolist()
    )
    assert CalibratedClassifierCV(Classifier(**SMALL), cv=2).fit(X, Y).score(X, Y) > 0.9


def test_a_backbones_options_and_a_users_class(tmp_path):
    assert Classifier("gce", {"hidden": [5]}, max_epochs=1).fit(X, Y).model_.arrays["head.weight"].size == 3 * 5
    fitted = Classifier("vanilla", Narrow, max_epochs=5, lr=0.1).fit(X, Y)
    fitted.save(tmp_path)
    assert (malfit.load(tmp_path, backbone=Narrow).predict(X) == Y).mean() == fitted.score(X, Y) > 0.9


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Classifier("morph"), "follows months"),
        (Classifier("mrose"), "Choose from: .*morse"),
        (Classifier(epochs=3), "no setting epochs.*max_epochs"),
        (linear(max_epochs=3), "no setting max_epochs.* C,"),
        (Classifier(data__path="a.csv"), "no setting data__path"),
        (Classifier(method__nothing=1), "nothing"),
        (Classifier(lr=-1), "method.lr=-1"),
        (Classifier(devices=2), "several devices"),
        (Classifier(backbone="malconv"), "takes raw input"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(estimator, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(X, Y)


def test_leakage_is_a_warning():
    features, labels = load_iris(return_X_y=True, as_frame=True)
    with pytest.warns(UserWarning, match="label leakage: column .*copy"):
        assert linear().fit(features.assign(copy=labels), labels).n_features_in_ == 5


def test_fitting_leaves_no_trace(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    before = torch.get_rng_state(), pickle.dumps(np.random.get_state()), random.getstate()  # noqa: NPY002
    one, same, other = (
        Classifier("slb", random_state=seed, validation_share=0.1, **SMALL).fit(X, Y).predict_proba(X)
        for seed in (1, 1, None)
    )
    assert np.array_equal(one, same) and not np.array_equal(one, other)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1:] == (pickle.dumps(np.random.get_state()), random.getstate())  # noqa: NPY002
    assert not list(tmp_path.iterdir()) and capfd.readouterr() == ("", "")


def test_saving_replaces_a_model_and_nothing_else(tmp_path):
    linear().fit(X, Y).save(tmp_path / "model")
    (fitted := linear().fit(X, Y > 0)).save(tmp_path / "model")
    assert len(malfit.load(tmp_path / "model").classes) == 2
    (notes := tmp_path / "model/notes.txt").write_text("mine")
    for target in (tmp_path, tmp_path / "model", notes):
        with pytest.raises(InputError, match="Name a new"):
            fitted.save(target)
    assert notes.read_text() == "mine"


APP = """
import sys, hydra, malfit

@hydra.main(config_path="conf", config_name="config", version_base=None)
def main(cfg):
    print(malfit.Classifier(cfg.method).fit([[0], [1], [2], [7], [8], [9]], list("aaabbb")).predict([[9]]))
    print(hydra.compose("config") == cfg, "torch" in sys.modules)

main()
"""


def test_inside_a_users_hydra_app_and_without_torch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("conf").mkdir()
    Path("conf/config.yaml").write_text("method: decision_tree")
    Path("app.py").write_text(APP)
    done = subprocess.run([sys.executable, "app.py"], capture_output=True, text=True, timeout=200)
    assert done.stdout == "['b']\nTrue False\n", done.stderr


def test_fitting_leaves_lightnings_log_level_alone(caplog):
    caplog.set_level(logging.INFO, "pytorch_lightning")
    malfit.Classifier("vanilla", max_epochs=1, hidden=[8]).fit(np.random.default_rng(0).random((40, 3)), [0, 1] * 20)
    assert logging.getLogger("pytorch_lightning").level == logging.INFO and not caplog.records
