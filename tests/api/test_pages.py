"""The code of the tutorial, the Python page and the tuning page, and the output that they show."""

import contextlib
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, SMALL, drifting, malfit_command, read_csv, train

import malfit
from datamodules.io.csv_files import write_csv

NUMBER = r"(?<![\w.])\d+(?:\.\d+)?(?![\w.])"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def commands(block):
    """Each command's words, and the output shown for it."""
    return [(shlex.split(line), shown) for line, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", block, re.M)]


def assert_shown(shown, real):
    """The lines shown occur in order, with the same words. Numbers may differ by a tenth, or by 0.08."""
    lines = iter(" ".join(line.split()) for line in real.splitlines())
    for line in (" ".join(line.split()) for line in shown.splitlines() if line.strip(". ─")):
        match = next((other for other in lines if re.sub(NUMBER, "#", other) == re.sub(NUMBER, "#", line)), None)
        assert match is not None, f"{line!r} is not in:\n{real}"
        then, now = (list(map(float, re.findall(NUMBER, text))) for text in (line, match))
        assert now == pytest.approx(then, rel=0.1, abs=0.08), line


def test_the_tutorial():
    names, printed = {}, io.StringIO()
    for kind, text in blocks("tutorial.md"):
        if kind == "python":
            with contextlib.redirect_stdout(printed := io.StringIO()):
                exec(text.replace('("vanilla")', '("vanilla", hidden=[256, 256], max_epochs=40)'), names)
        elif kind == "text":
            assert_shown(text, printed.getvalue())
        for words, shown in commands(text) if kind == "console" else ():
            if words[0] == "head":  # Rows with equal scores may be in any order.
                real = Path(words[-1]).read_text()
                for line in shown.splitlines():
                    assert_shown(line, real)
            else:
                done = malfit_command(*words[1:], check=True)
                log = [line for line in shown.splitlines() if re.match(r"sift on|About|\d+ labels", line)]
                assert_shown("\n".join(log), done.stderr)
                for line in set(shown.splitlines()) - set(log):
                    assert_shown(line, done.stdout + done.stderr)
    assert len(read_csv(Path("verdicts.csv"))) == 500


@pytest.mark.filterwarnings("ignore")
def test_the_python_page():
    names = {}
    for _, text in blocks("python.md"):
        text = re.sub(r"max_epochs=\d+", "max_epochs=2", text).replace("(2000", "(1300")
        if text.startswith("# ddp.py"):
            Path("ddp.py").write_text(text.replace("devices=2", "devices=2, accelerator='cpu'"))
            subprocess.run([sys.executable, "ddp.py"], check=True, timeout=200)
        else:
            exec(text, names)
    for folder in ("model", "morse_model"):
        assert (malfit.load(folder).predict(names["X"]) == names["y"]).mean() > 0.7
    assert malfit.load("ddp_model").classes.tolist() == [0, 1] and names["month"].asked.sum() == 20


@pytest.mark.parametrize("block", [text for _, text in blocks("tuning.md")], ids=lambda text: text.split()[-1][:30])
def test_the_tuning_page(block):
    rows = drifting(months=4, rows=100)
    features = {f"x{number}": column for number, column in enumerate(rows["X"].T)}
    write_csv(Path("mine.csv"), features | {"family": np.where(rows["y"], rows["families"], "d")})
    write_csv(Path("dated.csv"), features | {"verdict": rows["y"], "seen": rows["months"]})
    for (_, name, *words), _ in commands(block):
        small = [*SMALL, "recipe.epochs=2"]
        if name == "report":
            assert malfit_command(name, *words).returncode == 0 and len(read_csv(Path("search/report.csv"))) == 2
        elif "-m" in words:
            malfit_command(name, *words, *small, "hydra.sweeper.n_trials=2", check=True)
            (results,) = Path().rglob("optimization_results.yaml")
            assert len(list(results.parent.glob("*/metrics.json"))) == 2
        else:
            metrics = train(Path("run"), *words, *small)
            assert ("validation/accuracy" in metrics) == ("validation_share" in block)
            assert bool(list(Path().rglob("metrics.csv"))) == ("csv" in block.lower().replace(".csv ", ""))
            assert "LearningRateMonitor" not in block or "lr-Adam" in next(Path().rglob("metrics.csv")).read_text()
