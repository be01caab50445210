import resource
from pathlib import Path

import numpy as np
import pytest
from support import drifting, malfit_command, save_months, train

import malfit
from malfit.cli import parse


def on_a_full_disk(*arguments):
    """No file can grow past 8 kB."""
    done = malfit_command(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)))
    assert done.returncode == 1 and "File too large" in done.stdout + done.stderr and "Traceback" not in done.stderr
    assert not list(Path().rglob(".partial-*"))


def test_nothing_looks_complete_and_what_was_there_stays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, rows = save_months("months.npz", drifting()), drifting()["X"]
    on_a_full_disk("train", "data=npz", "data.path=months.npz", "method=random_forest", "hydra.run.dir=new")
    assert Path("new/config.json").exists() and not Path("new/metrics.json").exists()
    with pytest.raises(malfit.InputError, match="cannot be opened"):
        malfit.load("new")

    train(Path("run"), *data, "method=scout", "data.test_months=2020-03")
    parse(["predict", "run", "months.npz", "-o", "verdicts.csv"])()
    earlier = Path("verdicts.csv").read_text()
    on_a_full_disk("predict", "run", "months.npz", "-o", "verdicts.csv")
    assert Path("verdicts.csv").read_text() == earlier

    Path("answers.csv").write_text("id,label\nbatch1-row1100,1")
    for step in (["start", "lab", "run"], ["score", "lab", "months.npz"], ["import", "lab", "answers.csv"]):
        parse(["month", *step])()
    on_a_full_disk("month", "update", "lab")
    assert np.array_equal(malfit.load("lab").predict_proba(rows), malfit.load("run").predict_proba(rows))
    assert "Model 1 has passed" in parse(["month", "update", "lab"])()
