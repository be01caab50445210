import json
import shutil
import signal
import subprocess
import time

import pytest
from support import SMALL, blobs, command, config, run_command, same_weights, save_npz, stop_after, train

from datamodules.sources import npz as npz_source
from malfit.commands.report.runs import read_sweep
from malfit.training.config.resolving import resolve
from malfit.training.launching import sweep
from malfit.training.trainers import claim_gpu


def run_job(folder, name, *overrides):
    sweep.run_job(resolve(config(*SMALL, *overrides)), folder / name, folder, overrides)


def finished(folder):
    return {file.parent.name: file.stat().st_mtime_ns for file in folder.glob("*/metrics.json")}


def test_a_failure_loses_nothing_and_a_second_sweep_adds_only_what_is_new(tmp_path, npz):
    common = ["-m", *npz, "method=svm", f"hydra.sweep.dir={tmp_path}"]
    first = run_command(*common, "data.noise_rate=60,0.1", "seed=1,2")
    assert first.returncode == 1
    assert "2 jobs failed" in first.stderr
    assert "Traceback" not in first.stderr
    before = finished(tmp_path)
    assert len(before) == 2
    assert run_command(*common, "data.noise_rate=0.1", "seed=0,1,2").returncode == 0
    assert before.items() < finished(tmp_path).items()
    runs, problems = read_sweep(tmp_path)
    assert ([run.seed for run in runs], [problem.state for problem in problems]) == ([0, 1, 2], ["failed"] * 2)
    assert not list(tmp_path.rglob("*.npy"))


def test_a_source_is_parsed_once_and_gives_the_same_run(tmp_path, npz, monkeypatch):
    calls, read = [], npz_source.read
    monkeypatch.setattr(npz_source, "read", lambda **options: calls.append(1) or read(**options))
    for seed in (0, 1):
        run_job(tmp_path, str(seed), *npz, f"seed={seed}")
    assert len(calls) == 1
    train(tmp_path / "alone", *npz, "seed=1")
    assert same_weights(tmp_path / "1", tmp_path / "alone")


def test_a_stopped_job_goes_on_from_its_checkpoint(tmp_path, npz, capsys):
    with stop_after(5):
        run_job(tmp_path, "job", *npz)
    capsys.readouterr()
    run_job(tmp_path, "job", *npz)
    progress = capsys.readouterr().err
    assert "5/8" in progress and "0/8" not in progress
    train(tmp_path / "alone", *npz)
    assert same_weights(tmp_path / "job", tmp_path / "alone")


def test_an_edited_data_file_is_not_skipped(tmp_path):
    for classes in (2, 3):
        run_job(tmp_path, "job", *save_npz(tmp_path / "a.npz", blobs(sizes=[20] * classes)), "method=svm")
        assert len(json.loads((tmp_path / "job/model/model.json").read_text())["classes"]) == classes
        shutil.rmtree(tmp_path / ".sweep/sources")


def test_jobs_that_never_start_are_reported(tmp_path):
    stuck = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=0"]
    assert run_command("-m", "experiment=morse_table8", "seed=0", *stuck, f"hydra.sweep.dir={tmp_path}").returncode
    assert [problem.state for problem in read_sweep(tmp_path)[1]] == ["missing"] * 4


@pytest.mark.parametrize(
    "launcher", [["hydra/launcher=parallel", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]]
)
def test_launchers(tmp_path, npz, launcher):
    done = run_command("-m", *launcher, *npz, *SMALL, "method=vanilla,svm", f"hydra.sweep.dir={tmp_path}")
    assert done.returncode == 0, done.stderr
    runs, problems = read_sweep(tmp_path)
    assert ([run.settings["method.name"] for run in runs], problems) == (["svm", "vanilla"], [])


def test_stopping_a_parallel_sweep_saves_each_running_job(tmp_path, npz):
    endless = ["-m", "hydra/launcher=parallel", "hydra.launcher.n_jobs=2", "trainer.max_epochs=100000", "seed=0,1,2"]
    with subprocess.Popen(command(*endless, *npz, *SMALL, f"hydra.sweep.dir={tmp_path}")) as process:
        while process.poll() is None and len(list(tmp_path.glob("*/tensorboard"))) < 2:
            time.sleep(0.1)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert len(list(tmp_path.glob("*/checkpoints/last.ckpt"))) == 2
    assert [problem.state for problem in read_sweep(tmp_path)[1]] == ["missing"] * 3
    assert not list(tmp_path.rglob("*.npy"))


def test_a_job_that_failed_after_training_is_not_trained_again(tmp_path, npz, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sweep.job, "save_model", None)
        run_job(tmp_path, "job", *npz)
    assert (tmp_path / "job/error.txt").exists()
    run_job(tmp_path, "job", *npz)
    assert json.loads((tmp_path / "job/timing.json").read_text()) == {}
    assert not (tmp_path / "job/error.txt").exists()


def test_the_slurm_config_asks_for_a_task_and_a_gpu_for_each_device(tmp_path, monkeypatch):
    for program in ("srun", "sbatch"):  # Stand-ins that keep the script and refuse the job.
        (tmp_path / program).write_text(f'#!/bin/sh\ncp "$1" {tmp_path}/script\nexit 1\n')
        (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    run_command("-m", "hydra/launcher=slurm", "trainer=ddp", "trainer.devices=4", f"hydra.sweep.dir={tmp_path}")
    assert {"--ntasks-per-node=4", "--gpus-per-node=4", "--nodes=1"} <= set((tmp_path / "script").read_text().split())


def test_jobs_side_by_side_spread_over_the_gpus(tmp_path):
    with claim_gpu(tmp_path, 2) as first:
        with claim_gpu(tmp_path, 2) as second, claim_gpu(tmp_path, 2) as third:
            assert (first, second, third) == (0, 1, 0)
        with claim_gpu(tmp_path, 2) as later:
            assert later == 1
