"""What release 0.2 stored still opens. Commit cb75f04 made release_0_2/ from generated rows. It is never regenerated.

Each archive has its inputs, an `expected.json` of what that release gave, and for runs and sweeps an `arguments.json`
with the arguments of `malfit train` for each folder. Logs and Hydra's files of absolute paths are left out, and
TensorBoard's files are renamed. The keys protect nothing.

Sift's largest matrices do not shrink with any option, so they were coarsely rounded before the release scored them.
"""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from support import board, read_csv, train

import malfit
from datamodules.io.csv_files import write_csv
from malfit.cli import parse

NETWORKS = ["mlp", "cnn", "encoder", "malconv", "vgg16", "resnet50", "adapted", "table_mlp"]
TREES = ["decision_tree", "random_forest", "adaboost", "gbdt", "lightgbm", "lightgbm_text", "table_lightgbm"]
OTHERS = ["logistic_regression", "svm", "pool", "committee", "committee_on_flags"]
KEYED = ["keyed_numbers", "keyed_table", "keyed_bytes", "seed_keyed_bytes"]
STATES = ["from_scout", "from_vanilla"]


def run(*arguments):
    return parse(list(arguments))()


def assert_predicts(folder, expected):
    verdicts = malfit.predict(malfit.load(folder, key=expected["key"]), expected["input"])
    assert [verdict.verdict for verdict in verdicts] == expected["verdicts"]
    assert [verdict.confidence for verdict in verdicts] == pytest.approx(expected["confidences"], abs=1e-4)


def resume(name):
    arguments = json.loads(Path("arguments.json").read_text())[name]
    train(Path(name), *arguments, f"ckpt_path={name}/checkpoints/last.ckpt")


def columns(lines, *names):
    return [[line[name] for name in names] for line in lines]


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    monkeypatch.setattr("malfit.training.results.drawing.save", lambda path, _: path.touch())


@pytest.mark.parametrize("name", NETWORKS + TREES + OTHERS + KEYED)
def test_a_model_predicts_as_it_did(unpack, name):
    assert_predicts(name, unpack("models")[name])


def test_sift_predicts_and_flags_unknown_families_as_it_did(unpack):
    expected = unpack("sift")
    for name in ("sift", "sift_on_bytes"):
        assert_predicts(name, expected[name])
    assert malfit.load("sift").unknown(np.load("new.npz")["X"], 0.2).tolist() == expected["sift"]["unknown"]


@pytest.mark.parametrize("name", ["lightgbm", "vanilla", "active", "mixed_labels"])
def test_a_run_on_a_table_predicts_as_it_did(unpack, name):
    assert_predicts(name, unpack(f"run_{name}")[name])


def test_a_training_stopped_half_way_ends_as_an_unbroken_one_did(unpack):
    unbroken = np.array(unpack("checkpoints")["morse"]["probabilities"])
    for events in Path("morse/tensorboard").iterdir():
        events.unlink()
    resume("morse")
    assert [event.step for event in board(Path("morse")).Scalars("train/loss")] == [4, 5, 6, 7]
    assert malfit.load("morse").predict_proba(np.load("rows.npz")["X_test"][::3]) == pytest.approx(unbroken, abs=0.01)


@pytest.mark.parametrize("name", ["morph", "scout"])
def test_a_monthly_run_goes_on_after_its_second_month(unpack, caplog, name):
    expected = unpack("checkpoints")[name]
    with caplog.at_level(logging.INFO):
        resume(name)
    months, unbroken = read_csv(Path(name, "months.csv")), expected["months"]
    assert [line["month"] for line in months if f"{line['month']}  F1" in caplog.text] == ["2020-05", "2020-06"]
    # The third month is scored by the stored model, before any update.
    scores = "month", "f1", "fnr", "fpr", "labels_used"
    assert columns(months[:3], *scores) == columns(unbroken[:3], *scores)
    probabilities = malfit.load(name).predict_proba(np.load("months.npz")["X"][::30])
    assert np.abs(probabilities - expected["probabilities"]).mean() < 0.03


@pytest.mark.parametrize("name", STATES)
def test_a_state_folder_has_its_models_batches_and_answers(unpack, name):
    """Of twelve answers, one was corrected and one withdrawn before the update."""
    expected = unpack("states")[name]
    assert_predicts(name, expected)
    status = run("month", "status", name, "-o", "status.csv")
    assert f"{expected['answers']} answers are imported, of which {expected['malware_answers']} say malware" in status
    counts = "batch", "name", "model", "samples", "flagged", "answered"
    assert columns(read_csv(Path("status.csv")), *counts) == columns(expected["batches"], *counts)
    assert "1 outdated, 1 new, 10 unchanged" in run("month", "import", name, f"{name}_answers.csv")
    run("month", "rollback", name)
    assert_predicts(name, expected["first"])


@pytest.mark.parametrize("name", STATES)
def test_a_state_folder_goes_through_another_month(unpack, name):
    expected, labels = unpack("states")[name], json.loads(Path("labels.json").read_text())
    run("month", "score", name, "july.csv", "-o", "verdicts.csv")
    assert [line["verdict"] for line in read_csv(Path("verdicts.csv"))] == expected["verdicts"]
    run("month", "export", name, "--budget", "10", "-o", "queries.csv")
    ids = [line["id"] for line in read_csv(Path("queries.csv"))]
    write_csv(Path("answers.csv"), {"id": ids, "label": [labels[id] for id in ids]})
    run("month", "import", name, "answers.csv")
    run("month", "update", name)
    status = run("month", "status", name)
    assert "Model 2 is in use" in status
    assert f"{expected['answers'] + 10} answers are imported" in status
    verdicts = malfit.predict(name, "july.csv", id="sha256")
    assert np.mean([verdict.verdict == labels[verdict.path] for verdict in verdicts]) > 0.9


@pytest.mark.parametrize(("name", "count"), [("numbers", 20), ("bytes", 6)])
def test_a_shared_set_knows_its_rows_and_gives_new_ones_the_same_bits(unpack, name, count):
    expected = unpack("sharing")[name]
    options = [*expected["options"], "-o", f"{name}.npz", "--append"]
    assert "Added 0 rows" in run("share", "apply", expected["old"], *options)
    assert f"Added {count} rows" in run("share", "apply", expected["new"], *options)
    with np.load(f"{name}.npz") as found, np.load(f"{name}_appended.npz") as released:
        for key in set(released) - {"sharing"}:
            np.testing.assert_array_equal(found[key], released[key], strict=True)


def test_a_sweep_is_reported_with_the_same_numbers(unpack):
    expected = unpack("sweep")
    run("report", "sweep")
    lines = read_csv(Path("sweep/report.csv"))
    assert columns(lines, "method", "seeds", "status") == columns(expected, "method", "seeds", "status")
    for line, released in zip(lines, expected, strict=True):
        numbers = {key: float(cell) for key, cell in released.items() if cell and key.endswith(("_mean", "_std", "_p"))}
        assert {key: float(line[key]) for key in numbers} == pytest.approx(numbers)
