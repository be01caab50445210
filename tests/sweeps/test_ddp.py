import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import NEURAL, ROOT, SMALL, blobs, command, quick, read_csv, run_command, save_npz, train

from lightning_modules.replicas import Replicas
from malfit.commands.report.runs import read_sweep

DDP = [*SMALL, "trainer=ddp", "trainer.devices=2"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    if sys.platform == "linux":
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def test_a_sweep_of_two_jobs_on_two_processes(tmp_path, npz):
    done = run_command("-m", *DDP, *npz, "method=vanilla,morse", "method.lr=0.01", f"hydra.sweep.dir={tmp_path}/s")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("in 2 processes") == 2
    folders = sorted((tmp_path / "s").glob("[!.]*/"))
    assert [folder.name.split("-")[0] for folder in folders] == ["morse", "vanilla"]
    for folder in folders:
        assert [line["id"] for line in read_csv(folder / "predictions.csv")] == list(map(str, range(100)))
        metrics = json.loads((folder / "metrics.json").read_text())
        assert metrics["test/accuracy"] > 0.9
        same = [*npz, f"method={folder.name.split('-')[0]}", "method.lr=0.01"]
        assert train(tmp_path / "one", *same, f"ckpt_path={folder}/checkpoints/last.ckpt") == metrics


def test_under_torchrun_the_ranks_of_every_method_agree(tmp_path):
    data = save_npz(tmp_path / "a.npz", blobs(sizes=(200, 61)))
    points = {name: dict(option.removeprefix("method.").split("=") for option in quick(name)[1:]) for name in NEURAL}
    per_method = ",".join(
        f"{name}:{{{','.join(f'{k}:[{v}]' for k, v in own.items())}}}" for name, own in points.items()
    )
    arguments = [*DDP, *data, f"method={','.join(NEURAL)}", "seed=13,0", "method.reweight=true", "data.noise_rate=0.2"]
    arguments += ["data.noise_type=pair", f"+per_method={{point:0,settings:{{{per_method}}}}}"]
    probe = Path(__file__).with_name("ddp_probe.py")
    done = subprocess.run(
        [*TORCHRUN, probe, "--multirun", *arguments],
        cwd=tmp_path,
        env=os.environ | {"PROBE": str(tmp_path / "probe")},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert f"{len(NEURAL)} jobs failed" in done.stderr, "those with seed 13, which lose no other job"
    (sweep,) = (tmp_path / "multirun").glob("*/*")
    assert len(read_sweep(sweep)[0]) == len(list((tmp_path / "probe").iterdir())) == len(NEURAL)
    for folder in (tmp_path / "probe").iterdir():
        first, second = (torch.load(folder / f"{rank}.pt", weights_only=True) for rank in (0, 1))
        torch.testing.assert_close(first, second, rtol=0, atol=0, msg=folder.name)
        counted = 1 if folder.name.startswith("sift") else 8
        assert first["opinion"].sum(1) == pytest.approx([counted] * 261, abs=1e-3), "each row counts once an epoch"


def test_monthly_methods_on_two_processes(tmp_path, months):
    """Without dropout, `morph` takes the very steps of one process."""
    same = [
        *months,
        "labels_per_month=7",
        "++learner.batch_size=48",
        "trainer.precision=32",
        "data.test_months=2020-03..2020-04",
    ]
    arguments = ["--multirun", *DDP, *same, "method=morph,hi_enc_morph,adapt", f"hydra.sweep.dir={tmp_path}/s"]
    done = subprocess.run([*TORCHRUN, ROOT / "train.py", *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert [run.values["months/mean_f1"] > 0.6 for run in read_sweep(tmp_path / "s")[0]] == [True] * 3
    train(tmp_path / "one", *same, "method=morph")
    one, two = (read_csv(folder / "predictions.csv") for folder in (tmp_path / "one", *tmp_path.glob("s/morph-*")))
    assert [float(line["confidence"]) for line in two] == pytest.approx([float(x["confidence"]) for x in one], abs=0.01)


def test_the_batch_is_global(tmp_path, npz):
    """Without BatchNorm, two processes take the very steps of one, also when classes are weighted."""
    same = [*npz, "method=reweighted", "method.reweight_from=0", "backbone.batch_norm=false", "trainer.precision=32"]
    launcher = ["hydra/launcher=submitit_local", "hydra.launcher.tasks_per_node=2"]
    done = run_command("-m", *launcher, *DDP, *same, f"hydra.sweep.dir={tmp_path}/two")
    assert done.returncode == 0, done.stderr
    train(tmp_path / "one", *same)
    one, two = (torch.load(file, weights_only=True)["state_dict"] for file in tmp_path.rglob("last.ckpt"))
    torch.testing.assert_close(one, two, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("devices", [2, 3])
def test_tasks_started_by_srun(tmp_path, npz, devices):
    """Two tasks train together, or are refused without a hang when three are asked for."""
    slurm = {"SLURM_NTASKS": "2", "SLURM_JOB_ID": str(os.getpid()), "SLURM_NODELIST": "127.0.0.1"}
    tasks = [
        subprocess.Popen(
            command(*DDP, *npz, f"trainer.devices={devices}"),
            cwd=tmp_path,
            env=os.environ | slurm | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    first, second = (task.communicate(timeout=100)[1] for task in tasks)
    assert [task.returncode for task in tasks] == [devices - 2, 0], first + second
    assert ("in 2 processes" if devices == 2 else "started 2 tasks") in first
    assert len(list(tmp_path.glob("outputs/*/*"))) == 1


def test_shares_of_a_batch():
    batch = torch.arange(5), torch.arange(3)
    assert [part.tolist() for part in Replicas(1, 2).share(batch)] == [[1, 3], [0, 1, 2]]
