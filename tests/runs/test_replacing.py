"""Every command replaces only an unedited file of the kind that it writes."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import drifting, ember_lines, launcher, read_csv, save_months, train

import malfit
from datamodules.files import atomic, write_text
from datamodules.io.outputs import output
from malfit.cli import parse

COMMANDS = {
    "predict run months.npz": ".csv",
    "extract samples -j 1": ".npz",
    "vectorize records.jsonl -j 1": ".npz",
    "audit months.npz": ".json",
}


def do(line):
    return parse(line.split())()


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("lab"))
        train(Path("run"), *save_months("months.npz", drifting()), "method=scout", "data.test_months=2020-03")
        Path("samples").mkdir()
        Path("samples/a.exe").write_bytes(launcher("t32.exe"))
        Path("records.jsonl").write_text(ember_lines([1], ["2018-01"], ["a"])[0])
        Path("labelled.csv").write_text("sha256,verdict\nab,malware\n")
        do("month start lab run")
        do("share keygen -o key.json")
        do("share apply months.npz --key key.json -o shared.npz")
    return folder


@pytest.fixture
def lab(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "copy"))


@pytest.mark.parametrize("command", COMMANDS)
def test_its_own_output_until_that_is_edited(lab, command):
    out = Path(f"out{COMMANDS[command]}")
    do(f"{command} -o {out}")
    first = out.stat().st_ino
    do(f"{command} -o {out}")
    assert out.stat().st_ino != first
    out.write_bytes(edited := out.read_bytes()[:-1] + b"1")
    with pytest.raises(malfit.InputError, match="has been edited"):
        do(f"{command} -o {out}")
    assert out.read_bytes() == edited


@pytest.mark.parametrize("command", COMMANDS)
def test_nothing_else(lab, command):
    os.link("months.npz", "linked.npz")
    Path("link.csv").symlink_to("labelled.csv")
    files = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file() and file.stat().st_size}
    for file in [*files, "lab/batches/1.npz", "lab/models/1/model.json", "run/model/new.csv", "samples", os.devnull]:
        with pytest.raises(malfit.InputError):
            do(f"{command} -o {file}")
    assert {file: file.read_bytes() for file in Path().rglob("*") if file.is_file() and file.stat().st_size} == files


def test_another_kind_of_output_and_an_edited_status_file(lab):
    do("vectorize records.jsonl -j 1 -o out.npz")
    with pytest.raises(malfit.InputError, match="holds vectorised records"):
        do("extract samples -o out.npz")
    do("extract samples -j 1 -o new.npz")
    Path("new.npz.status.csv").write_text("path,label\na.exe,benign\n")
    with pytest.raises(malfit.InputError, match=r"status\.csv has been edited"):
        do("extract samples -o new.npz")
    assert np.load("out.npz")["y"].tolist() == [1]


def test_an_output_among_the_samples_is_no_sample(lab):
    for _ in range(2):
        do("extract samples -j 1 -o samples/out.npz")
        assert [line["path"] for line in read_csv(Path("samples/out.npz.status.csv"))] == ["samples/a.exe"]


def test_a_report_with_one_edited_file_stays_whole(lab):
    do("report run")
    Path("run/report.tex").write_text("my table")
    page = Path("run/report.html").stat().st_ino
    with pytest.raises(malfit.InputError, match=r"report\.tex has been edited"):
        do("report run")
    assert (Path("run/report.tex").read_text(), Path("run/report.html").stat().st_ino) == ("my table", page)


def test_a_file_that_appears_during_the_work_stays(tmp_path):
    with pytest.raises(malfit.InputError, match="no record"), output(tmp_path / "a.csv", "verdicts") as draft:
        draft.write_text("new")
        (tmp_path / "a.csv").write_text("mine")
    assert (tmp_path / "a.csv").read_text() == "mine"


def test_a_dead_draft_is_removed_and_one_in_use_is_not(tmp_path):
    write_text(tmp_path / ".partial-abcd1234" / "a.csv", "half")
    with atomic(tmp_path / "a.csv") as draft:
        draft.write_text("a")
        write_text(tmp_path / "b.csv", "b")
    assert sorted((file.name, file.read_text()) for file in tmp_path.iterdir()) == [("a.csv", "a"), ("b.csv", "b")]
