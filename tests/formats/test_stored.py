"""Files stored by earlier releases still open. A folder here is never regenerated: a new format adds one."""

import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import board, drifting, read_csv, save_months, train

import malfit
from datamodules.io.csv_files import write_csv
from datamodules.transforms import scaling
from datamodules.transforms.scaling import signed_log
from lightning_modules.drift.scout.committee import keys_of
from lightning_modules.saved import month_checkpoint, store
from malfit.cli import parse
from malfit.commands.share.commands import Source, apply

V1 = Path(__file__).with_name("v1")
EXPECTED = json.loads((V1 / "expected.json").read_text())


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


@pytest.fixture
def scout(tmp_path, monkeypatch):
    """The working folder has two state folders, a checkpoint of scout, and their rows, which this returns."""
    with zipfile.ZipFile(V1 / "scout.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return dict(np.load("months.npz"))


def month(*arguments):
    return parse(["month", *arguments])()


def recognised(folder, rows):
    """How many of a model's answered vectors are among these rows."""
    model = malfit.load(folder)
    return np.isin(model.arrays["answered"], keys_of(next(model.scaled(rows)))).sum()


def test_a_version_1_committee_predicts_as_it_did(scout):
    """Not to the last digit: on another CPU than its maker's, version 1 can miss an answered vector."""
    for name, probabilities in json.loads(Path("expected.json").read_text()).items():
        assert malfit.load(name).predict_proba(scout["X"][::20])[:, 1] == pytest.approx(probabilities, abs=1e-3)


@pytest.mark.parametrize("folder", ["lab", "guided"])
def test_a_version_1_state_folder_goes_on(scout, folder):
    assert "3 answers are imported" in month("status", folder)
    assert "3 withdrawn" in month("import", folder, "answers.csv", "--withdraw")
    assert "has passed the check" in month("update", folder)
    assert "0 answers are imported" in month("status", folder)
    month("score", folder, "months.npz", "-o", "verdicts.csv")
    verdicts = [line["verdict"] for line in read_csv(Path("verdicts.csv"))]
    assert verdicts == malfit.load(folder).predict(scout["X"]).astype(str).tolist()
    month("export", folder, "-n", "7", "-o", "queries.csv")
    assert [line["batch"] for line in read_csv(Path("queries.csv"))] == ["2"] * 7
    month("rollback", folder, "--to", "0")
    now, first = (malfit.load(name).predict_proba(scout["X"]) for name in (folder, f"{folder}/models/0"))
    assert np.array_equal(now, first)


def test_a_version_1_checkpoint_of_scout_goes_on(scout, tmp_path):
    same = [*save_months("months.npz", scout), "method=scout", "labels_per_month=3"]
    train(tmp_path, *same, "ckpt_path=scout.ckpt")
    assert [line["labels_used"] for line in read_csv(tmp_path / "months.csv")] == ["3", "3"]
    train(tmp_path / "again", *same, "ckpt_path=checkpoints/last.ckpt")
    assert recognised("again", scout["X"]) == recognised(".", scout["X"]) >= 3


def test_answers_given_under_version_1_keep_their_vectors(tmp_path, monkeypatch):
    """Version 1's bits depend on the CPU, so this writes its files here, with a logarithm that is a bit too high."""

    def too_high(values):
        return np.nextafter(signed_log(values), np.float32(np.inf))

    monkeypatch.chdir(tmp_path)
    arrays = drifting(months=5)
    arrays["X"] = rows = (3 * arrays["X"]).round()  # Counts, which lie right on the committee's cuts.
    rows[600:800], arrays["y"][600:800] = rows[400:600], arrays["y"][400:600]
    options = [*save_months("months.npz", arrays), "method=scout", "labels_per_month=10", "data.keep=[0,1,2]"]
    np.savez("batch.npz", X=rows[800:], sha256=[f"s{row}" for row in range(800, 1000)])

    def answer(name):
        month("export", "lab", "-n", "10", "-o", f"{name}.csv")
        ids = [line["id"] for line in read_csv(Path(f"{name}.csv"))]
        write_csv(Path("answers.csv"), {"id": ids, "label": [arrays["y"][int(id[1:])] for id in ids]})
        month("import", "lab", "answers.csv")
        month("update", "lab")

    with monkeypatch.context() as patch:
        patch.setattr(scaling, "signed_log", lambda values, _: too_high(values))
        for module in (store, month_checkpoint):
            patch.setattr(module, "FORMAT_VERSION", 1)
        patch.setattr(store, "upgrade", SimpleNamespace(model=lambda *_: None))
        patch.setattr(month_checkpoint, "upgrade", SimpleNamespace(month_checkpoint=lambda *_: None))
        train(Path("run"), *options, "data.test_months=2020-03")
        month("start", "lab", "run")
        month("score", "lab", "batch.npz")
        answer("first")
        before = malfit.load("lab").predict_proba(rows)

    def today(values, precision):
        return too_high(values) if precision == np.float32 else signed_log(values)

    monkeypatch.setattr(scaling, "signed_log", today)
    model = malfit.load("lab")
    assert not np.isin(model.arrays["answered"], keys_of(model.scaler(rows))).any()
    assert model.predict_proba(rows) == pytest.approx(before, abs=1e-5)
    assert "This is batch 1 again" in month("score", "lab", "batch.npz")
    answer("second")
    assert recognised("lab", rows) == 30
    train(Path("resumed"), *options, "data.test_months=2020-03..2020-04", "ckpt_path=run/checkpoints/last.ckpt")
    assert recognised("resumed", rows) == 20  # April repeats March, and no vector is queried twice.


def test_saving_replaces_only_a_model(tmp_path):
    model = malfit.load(V1 / "linear")

    def save(folder):
        store.save_model(folder, model.result, model.scaler, model.classes, model.features)

    for _ in range(2):
        save(tmp_path)
    (notes := tmp_path / "notes.txt").write_text("mine")
    (other := tmp_path / "other").mkdir()
    (other / "model.json").write_text("{}")
    for path in (tmp_path, notes, other):
        with pytest.raises(malfit.InputError, match="other than a malfit model"):
            save(path)
    assert (notes.read_text(), (other / "model.json").read_text()) == ("mine", "{}")
    assert malfit.load(tmp_path).classes.tolist() == model.classes.tolist()


def test_a_version_2_model_knows_its_answered_vectors_on_every_cpu():
    stored = np.load(V1.with_name("v2") / "rows.npz")
    model = malfit.load(V1.with_name("v2") / "committee")
    assert set(model.arrays["answered"]) <= set(keys_of(model.scaler(stored["X"])))
    assert len(model.arrays["answered"]) == 20
    assert model.predict_proba(stored["X"]) == pytest.approx(stored["chances"], abs=1e-5)
