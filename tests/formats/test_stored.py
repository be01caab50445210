"""Files stored by earlier releases still open. A folder here is never regenerated: a new format adds one."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import board, read_csv, save_months, train
from xxhash import xxh3_64_hexdigest

import malfit
from lightning_modules.drift.scout.committee import keys_of
from malfit.cli import parse
from malfit.commands.share.commands import Source, apply

V1 = Path(__file__).with_name("v1")
EXPECTED = json.loads((V1 / "expected.json").read_text())
SCALED_BY_ITS_MAKER = {"70f13211de66bfec", "c5fb6001a34e504b"}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_version_1_model_predicts_as_it_did(name):
    rows = np.load(V1 / "rows.npz")["X_test"][::25]
    assert malfit.load(V1 / name).predict_proba(rows) == pytest.approx(np.array(EXPECTED[name]), abs=1e-5)


def test_a_version_1_checkpoint_resumes(tmp_path):
    same = ["data=npz", f"data.path={V1}/rows.npz", "backbone.hidden=[4]", f"ckpt_path={V1}/last.ckpt"]
    train(tmp_path / "same", *same, "trainer.precision=32")
    rows = np.load(V1 / "rows.npz")["X_test"][::25]
    assert malfit.load(tmp_path / "same").predict_proba(rows) == pytest.approx(np.array(EXPECTED["mlp"]), abs=1e-5)
    train(tmp_path / "longer", *same, "trainer.max_epochs=10")
    assert [event.step for event in board(tmp_path / "longer").Scalars("train/loss")] == [8, 9]


@pytest.fixture
def more(tmp_path, monkeypatch):
    """The working folder has further models, a month's checkpoint, and a shared set with its example key."""
    with zipfile.ZipFile(V1 / "more.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


@pytest.mark.parametrize("name", ["sift", "keyed", "pool", "encoder", "malconv", "resnet50", "vgg16"])
def test_the_other_kinds_of_version_1_model(more, name):
    model = malfit.load(name, key="example.key" if name == "keyed" else None)
    verdicts = malfit.predict(model, "samples" if model.scaler.is_raw else "months.npz")[:12]
    assert [verdict.confidence for verdict in verdicts] == pytest.approx(more[name], abs=1e-4)


def test_a_version_1_key_gives_the_very_bits_of_its_set(more):
    stored = dict(np.load("shared.npz"))
    assert "Added 0 rows" in apply(Source(Path("months.npz")), Path("example.key"), Path("shared.npz"), None, [], True)
    apply(Source(Path("months.npz")), Path("example.key"), Path("again.npz"), None, [], False)
    assert all(np.array_equal(np.load("again.npz")[key], stored[key]) for key in ("X", "y", "ids", "months"))


def test_a_version_1_month_resumes(tmp_path, more):
    same = [*save_months("months.npz", dict(np.load("months.npz"))), "backbone.hidden=[4]", "labels_per_month=3"]
    train(tmp_path, *same, "method=morph", "ckpt_path=month.ckpt")
    first, second = read_csv(tmp_path / "months.csv")
    assert (first, second["labels_used"]) == (more["first month"], "3")


def test_a_version_1_state_folder_and_scouts_checkpoint_go_on(tmp_path, monkeypatch):
    with zipfile.ZipFile(V1 / "scout.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    expected, rows = json.loads(Path("expected.json").read_text()), np.load("months.npz")["X"][::20]
    for name, probabilities in expected.items():
        model = malfit.load(name)
        # Version 1 scales with float32's logarithm, whose last bit depends on the CPU.
        scales_alike = xxh3_64_hexdigest(model.scaler(rows)) in SCALED_BY_ITS_MAKER
        assert not model.scaler.exact
        assert model.predict_proba(rows)[:, 1] == pytest.approx(probabilities, abs=1e-5 if scales_alike else 1e-3)
    for folder in ("lab", "guided"):
        assert "3 answers are imported" in parse(["month", "status", folder])()
        assert "3 withdrawn" in parse(["month", "import", folder, "answers.csv", "--withdraw"])()
        for step in (["update"], ["score", "months.npz"], ["export", "-o", f"{folder}.csv"], ["rollback", "--to", "0"]):
            assert parse(["month", step[0], folder, *step[1:]])()
    same = [*save_months("months.npz", dict(np.load("months.npz"))), "method=scout", "labels_per_month=3"]
    train(tmp_path, *same, "ckpt_path=scout.ckpt")
    assert [line["labels_used"] for line in read_csv(tmp_path / "months.csv")] == ["3", "3"]
    train(tmp_path / "again", *same, "ckpt_path=checkpoints/last.ckpt")
    train(tmp_path / "new", *same)
    train(tmp_path / "new again", *same, "ckpt_path=new/checkpoints/last.ckpt")
    assert [malfit.load(name).scaler.exact.item() for name in (".", "again", "new again")] == [False, False, True]


def test_a_version_2_model_knows_its_answered_vectors_on_every_cpu():
    stored = np.load(V1.with_name("v2") / "rows.npz")
    model = malfit.load(V1.with_name("v2") / "committee")
    assert set(model.arrays["answered"]) <= set(keys_of(model.scaler(stored["X"])))
    assert len(model.arrays["answered"]) == 20
    assert model.predict_proba(stored["X"]) == pytest.approx(stored["chances"], abs=1e-5)
