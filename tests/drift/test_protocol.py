import gc
import json
import signal
import subprocess
import sys
import weakref

import numpy as np
import pytest
from sklearn.metrics import f1_score
from support import MONTHLY, board, config, drifting, read_csv, same_weights, save_months, train

import malfit
from datamodules.errors import InputError
from datamodules.oracle import Labelled, Month
from lightning_modules.base import Method
from lightning_modules.saved.month_checkpoint import MonthState
from malfit.commands.report.write import write_report
from malfit.training.config.resolving import resolve
from malfit.training.results.months import History, area_under_time
from malfit.training.source import load_splits

CHOICES = [*(f"method={name}" for name in MONTHLY), "method=active learner=decision_tree", "method=morph learner=morse"]


def answers(folder):
    return [(line["id"], line["predicted"], line["confidence"]) for line in read_csv(folder / "predictions.csv")]


def test_a_run_writes_its_months(tmp_path, months):
    metrics = train(tmp_path, *months, "method=active", "labels_per_month=9", "data.validation_months=2020-03")
    lines, rows = read_csv(tmp_path / "months.csv"), read_csv(tmp_path / "predictions.csv")
    assert list(lines[0]) == ["month", "split", "f1", "fnr", "fpr", "labels_used", "pseudo_labels"]
    assert [(line["split"], line["labels_used"]) for line in lines] == [("validation", "9"), *[("test", "9")] * 3]
    assert [row["id"] for row in rows] == list(map(str, range(600, 1200)))
    labels, predicted = (np.array([int(row[key]) for row in rows]).reshape(3, -1) for key in ("label", "predicted"))
    f1 = list(map(f1_score, labels, predicted))
    assert [float(line["f1"]) for line in lines[1:]] == pytest.approx(f1, abs=1e-6)
    assert metrics["months/mean_f1"] == pytest.approx(np.mean(f1))
    assert metrics["months/aut_f1"] == pytest.approx((f1[0] + 2 * f1[1] + f1[2]) / 4)
    assert metrics["months/mean_fpr"] == pytest.approx(
        np.mean([p[y == 0].mean() for y, p in zip(labels, predicted, strict=True)])
    )
    assert [event.step for event in board(tmp_path).Scalars("by_month/fnr")] == [1, 2, 3, 4]
    counts = read_csv(tmp_path / "confidence.csv")
    assert sum(int(line["wrong"]) for line in counts) == (labels != predicted).sum()
    assert malfit.load(tmp_path).predict([[3, 3, 3, 3, 3, 3, 0, 0], [0] * 8]).tolist() == [1, 0]


def budget(choice, labels):
    """For a method that buys labels."""
    return [f"labels_per_month={labels}"] * (not any(name in choice for name in ("static", "adapt", "droidevolver")))


@pytest.mark.parametrize("choice", CHOICES)
def test_labels_that_were_not_asked_for_change_nothing_and_a_run_resumes(tmp_path, monkeypatch, choice):
    arrays, asked, ask = drifting(months=5), set(), Month.ask

    def noted(month, rows):
        asked.update(month.features[rows, 7].tolist())
        return ask(month, rows)

    monkeypatch.setattr(Month, "ask", noted)
    options = [*choice.split(), *budget(choice, 5)]
    train(tmp_path / "a", *save_months(tmp_path / "a.npz", arrays), *options)
    assert len(asked) == sum(int(line["labels_used"]) for line in read_csv(tmp_path / "a/months.csv")) <= 15

    hidden = ~np.isin(malfit.load(tmp_path / "a").scaler(arrays["X"])[:, 7], list(asked)) & (np.arange(1000) >= 400)
    arrays["y"][hidden] = np.random.default_rng(0).integers(2, size=hidden.sum())
    arrays["families"][hidden] = np.where(arrays["y"][hidden], "0", "")
    options += save_months(tmp_path / "b.npz", arrays)
    train(tmp_path / "b", *options, "data.test_months=2020-03")
    train(tmp_path / "b", *options, f"ckpt_path={tmp_path}/b/checkpoints/last.ckpt")
    assert answers(tmp_path / "a") == answers(tmp_path / "b")
    assert same_weights(tmp_path / "a", tmp_path / "b")


def test_a_month_is_scored_before_the_model_learns_from_it(tmp_path, months):
    for name in ("static", "active"):
        train(tmp_path / name, *months, f"method={name}", *budget(name, 200))
    static, active = answers(tmp_path / "static"), answers(tmp_path / "active")
    assert static[:200] == active[:200]
    assert static[200:400] != active[200:400]


def test_the_oracle_keeps_the_budget():
    month = Month(0, np.random.default_rng(0), Labelled(np.eye(5), np.array([0, 1, -1, 0, 1]), np.arange(5)), 3)
    assert month.ask(np.array([1, 2])).labels.tolist() == [1]
    with pytest.raises(ValueError, match="labels_per_month leaves 1"):
        month.ask(np.array([0, 3]))
    assert (month.ask(np.array([1, 0])).labels.tolist(), month.labels_left) == ([1, 0], 0)


def test_a_month_comes_shuffled(tmp_path, monkeypatch):
    arrays, seen = drifting(months=3), []
    arrays["X"][:, 7] = np.arange(600) % 200
    monkeypatch.setattr("lightning_modules.drift.active.Active.learn", lambda *_: None)
    monkeypatch.setattr(
        Month,
        "ask",
        lambda month, _: seen.append(month.features[:, 7]) or Labelled(month.features[:0], *np.zeros((2, 0), int)),
    )
    train(tmp_path, *save_months(tmp_path / "a.npz", arrays), "method=active", "learner=svm", "labels_per_month=1")
    assert abs(np.corrcoef(seen[0], np.arange(200))[0, 1]) < 0.3


@pytest.mark.parametrize("method", ["morph", "hi_enc", "adapt", "droidevolver_pp"])
def test_odd_months_count_only_where_they_can(tmp_path, method):
    arrays = drifting(months=8)
    month, y = np.arange(1600) // 200, arrays["y"]
    arrays["X"][month == 5] = 0
    kept = ~(((month == 2) & (y == 1)) | ((month == 3) & (y == 0)) | (month == 4)) & (np.arange(1600) <= 1400)
    data = save_months(tmp_path / "a.npz", {key: array[kept] for key, array in arrays.items()})
    metrics = train(tmp_path, *data, f"method={method}", *budget(method, 3))
    benign, malware, missing, unflagged, usual, one_row = lines = read_csv(tmp_path / "months.csv")
    filled = [[key for key in ("f1", "fnr", "fpr") if line[key]] for line in (benign, malware, missing)]
    assert filled == [["fpr"], ["fnr"], []]
    assert (float(unflagged["f1"]), one_row["f1"]) == (0, "")
    assert metrics["months/mean_f1"] == pytest.approx(float(usual["f1"]) / 2, abs=1e-6)
    assert metrics["months/mean_fnr"] == pytest.approx(np.mean([float(x["fnr"]) for x in lines if x["fnr"]]), abs=1e-6)


def test_area_under_time_weights_months_by_the_calendar():
    assert area_under_time(["2020-01", "2020-02", "2020-05"], [1, 0.5, 0.5]) == pytest.approx((0.75 + 1.5) / 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("data.test_months=2020-02..", "overlaps the training months"),
        ("data.validation_months=2020-03..2020-04 data.test_months=[2020-04,2020-06]", "overlaps the validation"),
        ("data.test_months=2021", "No row is in a test month"),
        ("data.train_months=2019", "dated 2020-01 to 2020-06"),
        ("data.train_months=null", "Name the first months"),
        ("data.test_months=March", "not understood"),
        ("data.test_months=2020-05..2020-04", "ends before it begins"),
        ("data.protocol=given", "not split by month"),
        ("labels_per_month=-1", "labels_per_month"),
        ("learner=lightgbm", "needs a neural learner"),
        ("learner=nothing", "learner must name"),
        ("method=hi_enc backbone=mlp", "backbone=encoder"),
        ("method=droidevolver learner=svm", "learner=pool"),
        ("method=droidevolver trainer=ddp", "trains no network"),
        ("method=vanilla labels_per_month=5", "method=active learner=vanilla"),
        ("data.target=family", "tells malware from benign"),
    ],
)
def test_refusals_name_their_cause(tmp_path, months, options, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path, *months, "method=morph", *options.split())


def test_malware_is_found_by_name_and_not_by_the_alphabet(tmp_path, months):
    arrays, options = drifting(), ["method=static", "learner=svm", "data.top_families=2"]
    expected = train(tmp_path, *months, *options)["months/mean_fnr"]
    for names, key in [(["Normal", "malware"], "null"), (["y", "x"], "Y")]:
        data = save_months(tmp_path / "a.npz", arrays | {"y": np.array(names)[arrays["y"]]})
        assert train(tmp_path, *data, *options, f"data.benign={key}")["months/mean_fnr"] == expected
    with pytest.raises(InputError, match=r"data\.benign=NAME"):
        train(tmp_path, *data, *options)


@pytest.mark.parametrize(
    ("key", "value", "message"), [("y", 2, "such as 2"), ("months", "9999-12", "1 rows in 9999-12")]
)
def test_one_stray_row_is_named(tmp_path, key, value, message):
    arrays = drifting()
    arrays[key][-1] = value
    with pytest.raises(InputError, match=message):
        train(tmp_path, *save_months(tmp_path / "a.npz", arrays), "method=static")


def test_top_families_and_duplicates(tmp_path):
    arrays = drifting()
    arrays["X"][[5, 700, 701]] = arrays["X"][[4, 3, 650]]
    data = save_months(tmp_path / "a.npz", arrays)
    splits = load_splits(resolve(config(*data, "data.top_families=1")))
    assert (set(arrays["families"][splits.train.ids]), len(splits.test.ids)) == ({"", "a"}, 800)
    splits = load_splits(resolve(config(*data, "data.drop_duplicates=true")))
    assert set(range(1200)) - {*splits.train.ids, *splits.test.ids} == {5, 700, 701}


def test_noise_reaches_only_the_initial_rows_and_families_do_not_give_it_away(months):
    noisy = load_splits(resolve(config(*months, "data.noise_rate=0.3", "data.noise_type=symmetric")))
    assert 0.2 < (noisy.clean != noisy.train.labels).mean() < 0.4
    assert noisy.test.labels.tolist() == drifting()["y"][400:].tolist()
    assert [len(set(noisy.train.families[noisy.train.labels == label])) for label in (0, 1)] == [1, 3]


def test_sigterm_finishes_the_month_and_the_checkpoint_fits_only_its_run(tmp_path, months, monkeypatch):
    options, describe = [*months, "method=morph", "labels_per_month=5"], History.describe
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="143"):
        patch.setattr(History, "describe", lambda *both: signal.raise_signal(signal.SIGTERM) or describe(*both))
        train(tmp_path, *options)
    assert not (tmp_path / "metrics.json").exists()
    options.append(f"ckpt_path={tmp_path}/checkpoints/last.ckpt")
    for change, message in [("labels_per_month=6", "was 5"), ("data.test_months=2020-04..", "was 2020-03")]:
        with pytest.raises(InputError, match=message):
            train(tmp_path, *options, change)
    assert train(tmp_path, *options) == train(tmp_path / "whole", *options[:-1])


def test_a_sweep_is_reported_by_month_and_classical_ones_need_no_torch(tmp_path, months):
    script = "import sys, train; train.main(); assert 'torch' not in sys.modules"
    sweep = ["-m", "method=static,active", "learner=logistic_regression", "labels_per_month=0,50", "seed=0,1"]
    subprocess.run([sys.executable, "-c", script, *sweep, *months, f"hydra.sweep.dir={tmp_path}"], check=True)
    for name in ("hi_enc", "droidevolver"):
        train(tmp_path / name, *months, f"method={name}")
    text, lines = write_report(tmp_path), read_csv(tmp_path / "report.csv")
    assert text.count("| F1 | FNR | FPR | area under time |") == 1
    assert "By month" in text
    assert [line["method"] for line in lines] == ["static", "active", "active", "droidevolver", "hi_enc"]
    assert float(lines[2]["months/mean_fnr_mean"]) < float(lines[0]["months/mean_fnr_mean"])
    assert float(lines[2]["months/mean_fnr_p"]) < 0.1
    assert json.loads((tmp_path / "hi_enc/model/model.json").read_text())["spec"]["name"] == "encoder"


def test_a_months_training_rows_do_not_outlive_it(tmp_path, months, monkeypatch):
    lessons, alive, start, describe = [], [], Method.on_fit_start, History.describe
    monkeypatch.setattr(Method, "on_fit_start", lambda self: lessons.append(weakref.ref(self.data)) or start(self))
    monkeypatch.setattr(
        History, "describe", lambda *both: alive.extend(own() for own in lessons[1:]) or describe(*both)
    )
    gc.disable()  # So that only the run's own collections count.
    try:
        train(tmp_path, *months, "method=morph", "labels_per_month=5")
    finally:
        gc.enable()
    assert len(lessons) > 5 and set(alive) == {None}


def test_a_checkpoint_keeps_transposed_and_sliced_arrays(tmp_path):
    grid = np.arange(12).reshape(3, 4)
    arrays = {"transposed": grid.T, "sliced": grid[:, 1], "scalar": np.array(7)}
    MonthState({"memory": arrays}, {}).save(tmp_path / "a", {})
    loaded = MonthState.load(tmp_path / "a", {}).arrays["memory"]
    assert all(np.array_equal(loaded[name], array) for name, array in arrays.items())
