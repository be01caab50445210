"""The examples of docs/extending.md, in a folder of their own and through the installed command."""

import importlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pytorch_lightning import Trainer
from support import ROOT, SMALL, blobs, drifting, malfit_command, read_csv

import malfit
from datamodules.io.csv_files import write_csv
from malfit.cli import parse
from malfit.commands.report.write import write_report


def write_examples(page, folder):
    """Returns its commands."""
    for file, content in re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(content)
    return [
        shlex.split(line) for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) for line in block.splitlines()
    ]


def test_the_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = drifting(months=4)
    known = {"sha256": np.arange(800), "seen": rows["months"], "verdict": np.where(rows["y"], "malware", "benign")}
    write_csv(Path("lab.csv"), known | {f"api_{number}": column for number, column in enumerate(rows["X"].T)})
    for kind, command in [("benign", "echo"), ("malware", "curl")]:
        Path("samples", kind).mkdir(parents=True)
        for number in range(1, 16):
            Path("samples", kind, f"{number}.sh").write_text("#!/bin/sh\n" + f"{command} x\n" * number)
    for _, *arguments in write_examples((ROOT / "docs/extending.md").read_text("utf-8"), tmp_path):
        small = [*SMALL, "recipe.lr=0.01"] * (arguments[0] == "train")
        # -P keeps the working folder off the path, as it is for the installed command.
        subprocess.run([sys.executable, "-P", "-m", "malfit", *arguments, *small], check=True)
    for run in ("forest", "gated", "monthly", "scripts"):
        assert json.loads(Path(run, "metrics.json").read_text())["test/accuracy"] > 0.85
    write_report(Path("study"))
    assert [(line["method"], line["seeds"]) for line in read_csv(Path("study/report.csv"))] == [
        ("vanilla", "2"),
        ("smoothing", "2"),
    ]
    assert [line["labels_used"] for line in read_csv(Path("monthly/months.csv"))] == ["20", "0"]

    assert [line["verdict"] for line in read_csv(Path("scripts.csv"))] == ["benign"] * 15 + ["malware"] * 15
    with pytest.raises(malfit.InputError, match="come from your own code"):  # A run's files choose no code to import.
        parse(["month", "start", "lab", "scripts"])()
    assert "my_networks" not in Path("gated/model/model.json").read_text()
    with pytest.raises(malfit.InputError, match="gated, is not malfit's own"):
        malfit.load("gated")
    monkeypatch.syspath_prepend(tmp_path)
    gated, smoothing = importlib.import_module("my_networks").Gated, importlib.import_module("my_methods").Smoothing
    verdicts = [line["verdict"] for line in read_csv(Path("verdicts.csv"))]
    assert malfit.load("gated", backbone=gated).predict(rows["X"]).tolist() == verdicts

    data, trainer = (
        malfit.ClassificationDataModule.from_arrays(rows["X"], rows["y"]),
        Trainer(max_epochs=1, logger=False),
    )
    trainer.fit(model := smoothing(malfit.Task.of(data, gated), amount=0.2), data)
    loaded = smoothing.load_from_checkpoint(trainer.checkpoint_callback.best_model_path, backbone=gated)
    assert loaded.amount == 0.2 and loaded(rows["X"]).equal(model(rows["X"]))


def test_the_examples_of_malfit_0_2_in_a_copy_of_the_source(tmp_path):
    for package in ("callbacks", "conf", "datamodules", "lightning_modules", "malfit"):
        shutil.copytree(ROOT / package, tmp_path / package)
    shutil.copy(ROOT / "train.py", tmp_path)
    ((_, *arguments),) = write_examples((ROOT / "tests/formats/release_0_2/extending.md").read_text("utf-8"), tmp_path)
    rows = blobs(sizes=[100] * 3, width=3)
    columns = {"sha256": np.arange(300), "family": rows["y_train"]} | dict(
        zip(["api_a", "api_b", "api_c"], rows["X_train"].T, strict=True)
    )
    write_csv(tmp_path / "lab.csv", columns)
    subprocess.run([sys.executable, *arguments, *SMALL, "method.lr=0.01", "data_dir=."], cwd=tmp_path, check=True)
    write_report(tmp_path / "study")
    vanilla, smoothing = read_csv(tmp_path / "study/report.csv")
    assert (vanilla["method"], smoothing["method"], smoothing["seeds"]) == ("vanilla", "smoothing", "2")
    assert float(smoothing["test/accuracy_mean"]) > 0.7


@pytest.mark.parametrize("file", ["callbacks.py", "datamodules/__init__.py"])
def test_a_file_that_hides_a_package_is_named_in_one_line(tmp_path, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    line = f"{tmp_path / file.removesuffix('/__init__.py')} hides malfit's own package"
    (message,) = malfit_command("train", cwd=tmp_path).stderr.splitlines()
    script = subprocess.run(
        [sys.executable, "-c", "import malfit; malfit.Morse"], cwd=tmp_path, capture_output=True, text=True
    )
    assert line in message and line in script.stderr.splitlines()[-1]
