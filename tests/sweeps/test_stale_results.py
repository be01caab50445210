"""A sweep, a report and `month start` know a run's data by its content."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import blobs, config, drifting, launcher, read_csv, save_npz, train

from datamodules.errors import InputError
from datamodules.io.csv_files import write_csv
from malfit.cli import parse
from malfit.commands.report.runs import read_sweep
from malfit.commands.report.write import write_report
from malfit.training.config.resolving import resolve
from malfit.training.launching import sweep


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reruns(*overrides, job="job"):
    """Whether a new sweep command trains this job."""
    shutil.rmtree("study/.sweep", ignore_errors=True)
    before = {file.stat().st_mtime_ns for file in Path("study", job).rglob("metrics.json")}
    sweep.run_job(resolve(config("method=svm", *overrides)), Path("study", job), Path("study"), overrides)
    assert not Path("study", job, "error.txt").exists()
    after = {file.stat().st_mtime_ns for file in Path("study", job).rglob("metrics.json")}
    assert after == before or not after & before
    return after != before


def test_a_changed_sample_or_label_reruns_the_job():
    Path("samples").mkdir()
    for number in range(20):
        Path(f"samples/{number}.exe").write_bytes(launcher(["t32.exe", "w64.exe"][number % 2]) + bytes(number))
    write_csv(Path("labels.csv"), {"name": [f"{n}.exe" for n in range(20)], "label": ["a", "b"] * 10})
    options = "data=files", "data.path=samples", "data.labels=labels.csv"
    assert reruns(*options)
    os.utime("labels.csv")
    assert not reruns(*options)
    Path("samples/3.exe").write_bytes(launcher("t64.exe"))
    assert reruns(*options)
    Path("labels.csv").write_text(Path("labels.csv").read_text().replace("3.exe,b", "3.exe,a"))
    assert reruns(*options)


@pytest.mark.parametrize("folds", [[], ["data.folds=2"]])
def test_a_change_under_data_dir_that_keeps_the_files_size_and_time(folds):
    Path("data/real_world").mkdir(parents=True)
    options, file, arrays = ["data=morse_pe", "data_dir=data", *folds], "data/real_world/malware.npz", blobs()
    for change, expected in [(0, True), (0, False), (1, True)]:
        arrays["X_test"][7, 3] += change
        np.savez(file, **arrays)
        os.utime(file, (1e9, 1e9))
        assert reruns(*options) == expected


def test_a_rerun_that_fails_leaves_no_result_and_gives_its_whole_reason():
    arrays = blobs()
    assert reruns(*save_npz("a.npz", arrays))
    arrays["X_train"][:, 2] = arrays["y_train"]
    with pytest.raises(AssertionError):
        reruns(*save_npz("a.npz", arrays))
    runs, (problem,) = read_sweep(Path("study"))
    assert not runs and not Path("study/job/model").exists()
    assert problem.reason.startswith("Label leakage") and "data.keep" in problem.reason


def test_month_start_and_resuming_keep_the_training_months_when_later_ones_are_added():
    rows, options = drifting(months=9), ["method=static", "learner=svm"]
    train(Path("run"), *save_npz("a.npz", {key: array[:600] for key, array in rows.items()}), *options)
    data = save_npz("a.npz", rows)
    assert "Started" in parse(["month", "start", "lab", "run"])()
    train(Path("run"), *data, *options, "ckpt_path=run/checkpoints/last.ckpt")
    assert len(read_csv(Path("run/months.csv"))) == 8


def test_changed_corrections_and_another_key():
    options = [*save_npz("a.npz", blobs()), "data.corrections=c.csv", "transform=default", "transform.key_file=lab.key"]
    parse(["share", "keygen", "-o", "lab.key"])()
    for label, expected in [(1, True), (1, False), (2, True)]:
        Path("c.csv").write_text(f"id,corrected\n5,{label}\n")
        assert reruns(*options) == expected
    Path("lab.key").unlink()
    parse(["share", "keygen", "-o", "lab.key"])()
    assert reruns(*options)


def test_a_report_keeps_runs_on_different_data_apart():
    def seeds_by_line():
        write_report(Path("study"))
        return sorted(line["seeds"] for line in read_csv(Path("study/report.csv")))

    Path("data/real_world").mkdir(parents=True)
    np.savez("data/real_world/malware.npz", **blobs())
    reruns("data=morse_pe", "data_dir=data", job="0")
    train(
        Path("study/alone"),
        "method=svm",
        "data=morse_pe",
        "data_dir=data",
        "seed=1",
        "trainer.max_epochs=140",
        "trainer.accelerator=auto",
        "backbone.hidden=[512,512]",
    )
    assert seeds_by_line() == ["2"]
    np.savez("data/real_world/malware.npz", **blobs(seed=1))
    reruns("data=morse_pe", "data_dir=data", "seed=2", job="2")
    assert seeds_by_line() == ["1", "2"]


@pytest.mark.parametrize("method", [["method=svm"], ["method=vanilla"], ["method=static", "learner=svm"]])
def test_month_start_finds_the_rows_from_anywhere_and_refuses_one_changed_cell(tmp_path, monkeypatch, method):
    rows = drifting() | {"X": (drifting()["X"] > 0.5).astype("u1")}
    Path("project").mkdir()
    monkeypatch.chdir("project")
    train(tmp_path / "runs/a", *save_npz("rows.npz", rows), *method)
    trained = int(read_csv(tmp_path / "runs/a/suspects.csv")[-1]["id"])
    monkeypatch.chdir(tmp_path)
    assert "Started" in parse(["month", "start", "lab", "runs/a"])()
    for changed in ("X", "y"):
        arrays = {key: array.copy() for key, array in rows.items()}
        arrays[changed][trained] ^= 1
        np.savez("project/rows.npz", **arrays)
        with pytest.raises(InputError, match="not the rows and labels that the run had"):
            parse(["month", "start", "other", "runs/a"])()
    np.savez("moved.npz", **rows)
    assert "Started" in parse(["month", "start", "other", "runs/a", "--data", "moved.npz"])()
