import hashlib
import json

import numpy as np
import pytest
from support import blobs, config, launcher, malfit_command, read_csv, save_npz, train

import malfit
from datamodules.errors import InputError
from datamodules.features.pe import byte_counts
from malfit.commands.extract import extract_to
from malfit.commands.predict import predict_to
from malfit.training.config.resolving import resolve
from malfit.training.source import load_splits


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """Ten different 32-bit files, and ten 64-bit ones."""
    folder = tmp_path_factory.mktemp("samples")
    for name, bits in [("=narrow", 32), ("wide", 64)]:
        (folder / name).mkdir()
        for number in range(10):
            (folder / name / f"{bits}_{number}.exe").write_bytes(
                launcher(f"{'tw'[number % 2]}{bits}.exe") + b"x" * number
            )
    return folder


@pytest.fixture(scope="module")
def model(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    options = ["data=files", f"data.path={samples}", f"cache_dir={folder}/cache", "method=logistic_regression"]
    assert train(folder, *options)["test/accuracy"] == 1
    return folder


def splits_of(samples, *options):
    return load_splits(resolve(config("data=files", f"data.path={samples}", *options)))


def test_from_a_folder_to_verdicts(tmp_path, model):
    (tmp_path / "a.csv").write_bytes(launcher("w64.exe"))
    (tmp_path / "b").write_bytes(launcher("t32.exe"))
    (tmp_path / "c").symlink_to("nowhere")
    for paths in [tmp_path / name for name in ("a.csv", "b", "c")], [tmp_path]:
        done = malfit_command("predict", model, *paths, "-o", tmp_path / "out.csv")
        assert done.returncode == 0, done.stderr
        lines = read_csv(tmp_path / "out.csv")
        assert list(lines[0]) == ["path", "sha256", "verdict", "confidence", "status"]
        assert [(x["verdict"], x["status"]) for x in lines] == [("wide", "ok"), ("'=narrow", "ok"), ("", "unreadable")]
    assert lines[1]["sha256"] == hashlib.sha256(launcher("t32.exe")).hexdigest()


@pytest.mark.parametrize("name", ["out.npz", "out.jsonl"])
def test_a_feature_file_gives_the_verdicts_of_its_executables(tmp_path, samples, model, name):
    extract_to([samples], tmp_path / name, "ember_v2", None)
    direct, stored = (
        [(v.sha256, v.verdict, v.confidence) for v in malfit.predict(model, p)] for p in (samples, tmp_path / name)
    )
    assert direct == stored and len(direct) == 20


def test_other_features_are_refused(tmp_path, samples, model):
    extract_to([samples], tmp_path / "patched.npz", "ember_v2_patched", None)
    with pytest.raises(InputError, match=r"trained on ember_v2 features, and .* has ember_v2_patched"):
        malfit.predict(model, tmp_path / "patched.npz")
    train(tmp_path, *save_npz(tmp_path / "a.npz", blobs()), "method=svm")
    with pytest.raises(InputError, match="cannot be made from executables"):
        malfit.predict(tmp_path, samples)
    with pytest.raises(InputError, match="rows of 2381 ember_v2 features"):
        malfit.predict(model, tmp_path / "a.npz")


def test_vectorized_records_train_a_model_for_executables(tmp_path, samples):
    extract_to([samples], tmp_path / "a.jsonl", "ember_v2", None)
    records = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps(r | {"label": n // 10}) for n, r in enumerate(records)))
    assert malfit.vectorize(tmp_path / "a.jsonl", tmp_path / "a.npz") == 20
    train(tmp_path, "data=npz", f"data.path={tmp_path}/a.npz", "method=svm")
    assert [verdict.verdict for verdict in malfit.predict(tmp_path, samples)] == [0] * 10 + [1] * 10


def test_a_tables_columns_are_matched_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("y,a,b\n" + "".join(f"no,{n},{n + 5}\nyes,{n + 5},{n}\n" for n in range(9)))
    (tmp_path / "new.csv").write_text("B;other;A\n0;x;5\n5;x;0\n")
    train(tmp_path, "data=table", f"data.path={tmp_path}/a.csv", "data.label=y", "method=svm")
    assert [(v.path[-9:], v.verdict) for v in malfit.predict(tmp_path, tmp_path / "new.csv")] == [
        ("new.csv:0", "yes"),
        ("new.csv:1", "no"),
    ]


@pytest.mark.parametrize("heading", ["SHA256", "path", "name"])
def test_labels_from_a_table(tmp_path, samples, heading):
    keys = {
        "SHA256": lambda file: hashlib.sha256(file.read_bytes()).hexdigest().upper(),
        "path": lambda file: f".\\{file.parent.name}\\{file.name}",
        "name": lambda file: file.stem,
    }
    lines = [f"{keys[heading](file)};f{file.name[:2]}" for file in sorted(samples.glob("*/*"))[1:]]
    (tmp_path / "labels.csv").write_text("\n".join([f"{heading};Family", *lines]))
    splits = splits_of(samples, f"data.labels={tmp_path}/labels.csv")
    assert len(splits.train.ids) + len(splits.test.ids) == 19
    assert splits.names[splits.train.labels].tolist() == [f"f{name.split('/')[1][:2]}" for name in splits.train.ids]


def test_features_are_cached_by_content_and_copies_are_one_row(tmp_path, samples, monkeypatch):
    first = splits_of(samples)
    for file in samples.glob("*/*"):
        for copy in "ab":
            (tmp_path / file.parent.name).mkdir(exist_ok=True)
            (tmp_path / file.parent.name / f"{file.name}{copy}").write_bytes(file.read_bytes())
    monkeypatch.delattr(byte_counts, "ByteCounts")
    assert np.array_equal(splits_of(tmp_path).train.features, first.train.features)


def test_labels_that_cannot_be_right_are_refused_or_left_out(tmp_path):
    contents = {
        "a/m0.exe": b"0",
        "b/m0.dll": b"1",
        "a/m2": b"2",
        "b/m3": b"3",
        "a/m4": b"4",
        "b/m7": b"7",
        ".git/x": b"5",
        "a/.y": b"6",
    }
    for name, content in contents.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(launcher("t32.exe") + content)
    options = [tmp_path / "in", "data.test_share=0.5", f"data.labels={tmp_path}/labels.csv"]
    assert splits_of(*options[:2]).names.tolist() == ["a", "b"]
    (tmp_path / "labels.csv").write_text("name,label\nm0.exe,0\nm2,1\nm3,1.0\nm4,-1\nm7,0\n")
    assert splits_of(*options).names.tolist() == [0, 1]
    (tmp_path / "labels.csv").write_text("name,label\nm0,0\nm2,1\n")
    with pytest.raises(InputError, match="fits both"):
        splits_of(*options)
    (tmp_path / "in/b/copy").write_bytes(launcher("t32.exe") + b"2")
    with pytest.raises(InputError, match="a/m2 and b/copy have the same content"):
        splits_of(*options[:2])


def test_no_name_hides_a_sample(tmp_path, model):
    (tmp_path / ".partial-a").mkdir()
    for name in (".partial-a/x", ".partial-b", "notes.csv"):
        (tmp_path / name).write_text("a,b")
    assert predict_to(model, sorted(tmp_path.iterdir()), tmp_path / "out.csv", jobs=1) == {"not_pe": 3}


def test_a_line_with_no_features_gets_no_verdict(tmp_path):
    (file := tmp_path / "a.csv").write_text(
        "id,a,b,y\n" + "".join(f"r{n},{n % 7},{n % 3},{n % 2}\n" for n in range(30))
    )
    train(tmp_path, "data=table", f"data.path={file}", "data.label=y", "data.id=id", "method=decision_tree")
    file.write_text("id,a,b\n007,1,2\nexported today,,\nx,3,\n")
    verdicts = malfit.predict(tmp_path, file, id="id")
    assert [(own.path, own.verdict is None) for own in verdicts] == [
        ("007", False),
        ("exported today", True),
        ("x", False),
    ]
