import json
import shutil
import subprocess
import sys

import pytest
from support import SMALL, read_csv, run_command, stop_after, train

import malfit
from malfit.training.run_folder import RunFolder

SVM = "method=svm"


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, npz):
    train(folder := tmp_path_factory.mktemp("finished"), *npz, "method=sift")
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_a_run_replaces_the_earlier_one_whole_and_leaves_other_files(run, npz, tmp_path):
    (run / "notes.txt").write_text("mine")
    train(run, *npz, SVM)
    train(tmp_path / "new", *npz, SVM)
    events = [name for name in contents(run) if "tfevents" in name]
    assert contents(run).keys() - {*events, "notes.txt"} == {
        n for n in contents(tmp_path / "new") if "tfevents" not in n
    }
    assert (len(events), (run / "notes.txt").read_text()) == (1, "mine")


def test_folds_and_a_single_run_do_not_mix(run, npz):
    train(run, *npz, SVM, "data.folds=3")
    assert not (run / "model").exists() and not (run / "suspects.csv").exists()
    train(run, *npz, SVM, "data.folds=2")
    assert sorted(fold.name for fold in run.glob("fold*")) == ["fold0", "fold1"]
    train(run, *npz, SVM)
    assert not list(run.glob("fold*"))


def test_resuming_one_fold_never_removes_the_others(tmp_path, npz):
    train(tmp_path, *npz, "method=vanilla", "data.folds=2")
    fold = [*npz, "method=vanilla", "data.folds=2", "data.fold=1", f"ckpt_path={tmp_path}/fold1/checkpoints/last.ckpt"]
    with pytest.raises(malfit.InputError, match=r"last\.ckpt is an input"):
        train(tmp_path, *fold)
    train(tmp_path / "fold1", *fold, "trainer.max_epochs=9")
    assert len(list(tmp_path.glob("fold*/model"))) == 2


def test_a_stopped_rerun_leaves_its_checkpoint_and_none_of_the_old_results(run, npz):
    with stop_after(2):
        train(run, *npz, "method=vanilla")
    assert not any((run / name).exists() for name in ("model", "metrics.json", "suspects.csv", "noise.csv"))
    assert json.loads((run / "config.json").read_text())["method"]["name"] == "vanilla"
    assert train(run, *npz, "method=vanilla", f"ckpt_path={run}/checkpoints/last.ckpt")["test/accuracy"] > 0.5
    assert len(list(run.glob("tensorboard/events*"))) == 3


@pytest.mark.parametrize("mistake", [["data.test_share=2"], ["method.lr=-1"], ["data.folds=2", "data.least_rows=999"]])
def test_a_rerun_that_is_refused_costs_nothing(run, npz, mistake):
    before = contents(run)
    with pytest.raises(malfit.InputError):
        train(run, *npz, *mistake)
    assert before.items() <= contents(run).items()


def test_hydra_writes_nothing_into_a_folder_that_is_refused(tmp_path, npz):
    assert run_command(*npz, SVM, f"hydra.run.dir={tmp_path}").returncode == 0
    assert SVM in (tmp_path / ".hydra/overrides.yaml").read_text()
    assert "Results are in" in (tmp_path / "train.log").read_text()
    before = contents(tmp_path)
    done = run_command(*npz, *SMALL, f"data.corrections={tmp_path}/suspects.csv", f"hydra.run.dir={tmp_path}")
    assert done.returncode == 1 and "suspects.csv is an input" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["suspects.csv", "model/model.json", "model/lab.key", "months.csv"])
def test_a_users_work_in_the_folder_stops_the_run(run, npz, name):
    with (run / name).open("a") as file:
        file.write("\n")
    before = contents(run)
    with pytest.raises(malfit.InputError, match=f"{name} (has been edited|is not from)"):
        train(run, *npz, SVM)
    assert contents(run) == before


def test_a_folder_of_another_program_is_not_taken_for_a_run(tmp_path, npz):
    (tmp_path / "config.json").write_text('{"mine": 1}')
    with pytest.raises(malfit.InputError, match=r"config\.json is not from a run"):
        train(tmp_path, *npz, SVM)
    assert (tmp_path / "config.json").read_text() == '{"mine": 1}'


def test_a_table_that_is_edited_during_the_rerun_is_kept(run):
    with (folder := RunFolder(run)).locked():
        folder.claim()
        (run / "suspects.csv").write_text("id,corrected\n1,2\n")
        folder.begin()
    assert read_csv(run / "earlier1/suspects.csv") == [{"id": "1", "corrected": "2"}]


def test_one_run_at_a_time(run, npz):
    with RunFolder(run).locked():
        done = run_command(*npz, SVM, f"hydra.run.dir={run}")
    assert done.returncode == 1 and "Another run is using" in done.stderr


def test_the_next_run_removes_the_drafts_of_a_killed_one(run, npz):
    script = "import os, sys, pathlib, datamodules.files as f\nwith f.atomic(pathlib.Path(sys.argv[1])): os._exit(9)"
    subprocess.run([sys.executable, "-c", script, run / "checkpoints/last.ckpt"])
    assert list(run.rglob(".partial-*"))
    train(run, *npz, SVM)
    assert not list(run.rglob(".partial-*"))
