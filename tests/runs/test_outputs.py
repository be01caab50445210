import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import classification_report
from support import blobs, board, read_csv, save_npz, train

import malfit

NAMES = np.array(["[bold]zbot", "=cmd()", r"$\nope$", "NA"])


@pytest.fixture(scope="module")
def arrays():
    arrays = blobs()
    arrays["X_test"][:10] = arrays["X_train"][:10]
    return arrays | {key: NAMES[arrays[key]] for key in ("y_train", "y_test")}


@pytest.fixture(scope="module")
def run(tmp_path_factory, arrays):
    folder = tmp_path_factory.mktemp("run")
    data = save_npz(folder / "a.npz", arrays)
    train(folder, *data, "data.noise_rate=0.2", "method.lr=0.01", "callbacks.curves.every_n_epochs=4")
    return folder


def test_metrics_follow_from_the_predictions(run):
    metrics, lines = json.loads((run / "metrics.json").read_text()), read_csv(run / "predictions.csv")
    assert list(lines[0]) == ["id", "label", "predicted", "confidence"]
    assert [line["id"] for line in lines] == list(map(str, range(100)))
    labels, predicted = (np.array([line[key] for line in lines]) for key in ("label", "predicted"))
    report = classification_report(labels, predicted, output_dict=True, zero_division=0)
    assert metrics["test/accuracy"] == pytest.approx(report["accuracy"])
    assert metrics["test/macro_precision"] == pytest.approx(report["macro avg"]["precision"])
    assert metrics["test/macro_f1"] == pytest.approx(report["macro avg"]["f1-score"])
    assert metrics["test/rare_accuracy"] == pytest.approx(report["NA"]["recall"])
    assert metrics["test/accuracy_unseen"] == pytest.approx((labels == predicted)[10:].mean())
    assert all(0 <= value <= 1 for value in metrics.values())
    assert "'=cmd()" in labels


def test_suspects_rank_every_training_row(run, arrays):
    lines = read_csv(run / "suspects.csv")
    assert list(lines[0]) == ["id", "given", "suggested", "score", "fingerprint"]
    assert sorted(int(line["id"]) for line in lines) == list(range(462))
    scores = [float(line["score"]) for line in lines]
    assert scores == sorted(scores, reverse=True)
    top = [(arrays["y_train"][int(line["id"])], line) for line in lines[:40]]
    assert sum(line["given"] != line["suggested"] and line["suggested"].lstrip("'") == true for true, line in top) > 34


def test_tensorboard(run):
    events = board(run)
    assert [event.step for event in events.Scalars("train/loss")] == list(range(8))
    for tag in ("kept_loss", "doubted_loss", "pseudo_labels_used", "kept_purity"):
        assert [event.step for event in events.Scalars(f"train/{tag}")] == list(range(3, 8))
    assert [event.step for event in events.Scalars("curves_recall/NA")] == [3, 7]
    assert {f"test_recall/{name}" for name in NAMES} <= set(events.Tags()["scalars"])
    assert events.Images("test/confusion_matrix")[0].encoded_image_string.startswith(b"\x89PNG")
    assert b"method.kept_share" in events.PluginTagToContent("hparams")["_hparams_/session_start_info"]


def test_the_loaded_model_predicts_as_the_run_did(run, arrays):
    model, lines = malfit.load(run / "model"), read_csv(run / "predictions.csv")
    assert model.predict(arrays["X_test"]).tolist() == [line["predicted"].lstrip("'") for line in lines]
    confidence = [float(line["confidence"]) for line in lines]
    assert model.predict_proba(arrays["X_test"].tolist()).max(1) == pytest.approx(confidence, abs=1e-6)
    assert model.predict_proba(arrays["X_test"][:1]).max() == pytest.approx(confidence[0], abs=1e-5)
    assert model.predict(np.empty((0, 20))).shape == (0,)


def test_the_model_refuses_bad_rows(run):
    model = malfit.load(run)
    with pytest.raises(malfit.InputError, match="rows of 20 npz features"):
        model.predict(np.zeros((2, 19)))
    with pytest.raises(malfit.InputError, match="nan in row 0"):
        model.predict(np.full((2, 20), np.nan))


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [("model.json", '{"format_version": 99}', "needs a newer malfit"), ("weights.safetensors", "", "cannot be opened")],
)
def test_a_model_that_cannot_be_opened(run, tmp_path, file, content, message):
    shutil.copytree(run / "model", tmp_path / "copy")
    (tmp_path / "copy" / file).write_text(content)
    with pytest.raises(malfit.InputError, match=message):
        malfit.load(tmp_path / "copy")


def test_imports_are_paid_for_only_when_needed(run):
    script = (
        "import sys, malfit, malfit.cli, train; assert 'torch' not in sys.modules;"
        "malfit.load(sys.argv[1]); assert 'pytorch_lightning' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, run], check=True)


def test_generated_data_says_so_everywhere(tmp_path, capsys):
    assert train(tmp_path, "trainer.max_epochs=1")["data/generated"] == 1
    assert "(generated data)" in capsys.readouterr().out
    assert malfit.load(tmp_path).features.generated
    for table in ("predictions.csv", "suspects.csv"):
        assert all(line["id"].startswith("generated_") for line in read_csv(tmp_path / table))
