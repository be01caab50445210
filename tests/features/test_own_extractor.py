"""A user's own file type, from a folder outside the project."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, read_csv

import malfit
from datamodules.errors import InputError
from datamodules.features.extraction import extract_all
from datamodules.features.extractor import Extractor

MODULE = """
import pandas
from datamodules.features.extractor import Extractor

class Script(Extractor):
    name, width = "script_counts", 2

    def parse(self, content):
        return [content.count(b"curl"), content.count(b"echo")] if content.startswith(b"#!") else None
"""


class Size(Extractor):
    name, width = "size", 1

    def parse(self, content):
        return np.array([len(content) + 1 // len(content)])


def run(folder, *arguments):
    """As the installed command, whose path does not hold the working folder."""
    script = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from malfit.cli import main; main()"
    return subprocess.run([sys.executable, "-P", "-c", script, *arguments], cwd=folder, capture_output=True, text=True)


def test_training_extracting_and_predicting(tmp_path):
    (tmp_path / "my_files.py").write_text(MODULE)
    for label, word in [("benign", "echo"), ("malware", "curl")]:
        (tmp_path / "in" / label).mkdir(parents=True)
        for number in range(10):
            (tmp_path / "in" / label / str(number)).write_text("#!/bin/sh\n" + f"{word} a\n" * (number + 5))
    (tmp_path / "in/malware/notes").write_text("no script")
    options = ["data=files", "data.path=in", "data.features=my_files.Script", "cache_dir=cache", "hydra.run.dir=run"]
    done = run(tmp_path, "train", "method=decision_tree", *options)
    assert done.returncode == 0, done.stderr
    description = (tmp_path / "run/model/model.json").read_text()
    assert json.loads(description)["features"]["name"] == "script_counts" and "my_files" not in description

    done = run(tmp_path, "extract", "in", "-o", "out.npz", "--features", "my_files.Script")
    assert done.stdout.endswith("20 ok, 1 wrong_type.\n"), done.stderr
    assert np.load(tmp_path / "out.npz")["X"][[0, -1]].tolist() == [[0, 5], [14, 0]]
    done = run(tmp_path, "predict", "run", "in", "-o", "out.csv", "--features", "my_files.Script")
    assert [line["verdict"] for line in read_csv(tmp_path / "out.csv")] == ["benign"] * 10 + ["malware"] * 10 + [""]
    assert "--features MODULE.CLASS" in run(tmp_path, "predict", "run", "in", "-o", "out.csv").stderr

    exec(MODULE, names := {})
    assert malfit.predict(tmp_path / "run", tmp_path / "in", features=names["Script"])[0].verdict == "benign"
    with pytest.raises(InputError, match="trained on script_counts features, and that extractor makes size"):
        malfit.predict(tmp_path / "run", tmp_path / "in", features=Size)

    (tmp_path / "run/model/model.json").write_text(description.replace("script_counts", "my_files.Script"))
    (tmp_path / "my_files.py").write_text("open('imported', 'w')")
    assert run(tmp_path, "predict", "run", "in", "-o", "out.csv").returncode == 1
    assert not (tmp_path / "imported").exists(), "a model's feature name is never imported"


def test_an_exception_costs_one_file_and_is_shown(tmp_path, caplog):
    for name, content in [("a", "abc"), ("b", "")]:
        (tmp_path / name).write_text(content)
    extraction = malfit.extract(tmp_path, Size)
    assert (extraction.X.tolist(), extraction.status.tolist()) == ([[3]], ["ok", "crashed"])
    assert "ZeroDivisionError" in caplog.text


def test_the_cache_is_keyed_by_extractor_version_and_settings(tmp_path, monkeypatch):
    (file := tmp_path / "a").write_text("abc")

    def value(extractor, parsed):
        monkeypatch.setattr(Size, "parse", lambda self, content: [parsed])
        return extract_all([str(file)], extractor, 1, tmp_path / "cache").X.item()

    (tuned := Size()).setting = 1
    assert [value(Size(), 1), value(Size(), 2), value(tuned, 3), value(type("Other", (Size,), {})(), 4)] == [1, 1, 3, 4]
    monkeypatch.setattr(Size, "version", 2)
    assert value(Size(), 5) == 5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"width": 2}, r"must return width=2 finite numbers, not \[3\]"),
        ({"parse": lambda self, content: [float("nan")]}, "finite numbers"),
        ({"vectorize": lambda self, records: np.zeros((0, 1))}, "a row of `width` for each record"),
        ({"width": None}, "width=None is not a number"),
        ({"name": "ember_v2"}, "must be a new name"),
    ],
)
def test_a_faulty_extractor_is_refused(tmp_path, changes, message):
    (tmp_path / "a").write_text("abc")
    with pytest.raises(InputError, match=message):
        malfit.extract(tmp_path, type("Faulty", (Size,), changes))
