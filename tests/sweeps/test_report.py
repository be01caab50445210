import json
import shutil
import sys

import numpy as np
import pytest
from scipy.stats import ttest_rel
from support import config, read_csv

from malfit.cli import main
from malfit.commands.report.runs import read_sweep
from malfit.commands.report.tables import make_tables, paired_p
from malfit.commands.report.write import write_report
from malfit.training.config.resolving import resolve

VANILLA, MORSE = [0.50, 0.60, 0.40], [0.55, 0.62, 0.47]


def fake_run(sweep, accuracy, *overrides, seed=0):
    folder = sweep / str(len(list(sweep.iterdir())))
    folder.mkdir()
    metrics = {"test/accuracy": accuracy, "test/rare_accuracy": accuracy / 2}
    files = {
        "config": resolve(config(*overrides)) | {"seed": seed},
        "metrics": metrics,
        "timing": {"epoch_seconds": 0.25},
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def test_the_t_test_equals_scipy():
    assert paired_p(np.subtract(MORSE, VANILLA)) == pytest.approx(
        ttest_rel(MORSE, VANILLA, alternative="greater").pvalue
    )
    assert [paired_p(differences) for differences in ([0.1], [0, 0], [0.5, 0.5], [-1, -1])] == [None, None, 0, 1]


def test_means_deviations_and_pairs_by_seed(tmp_path):
    for seed in range(3):
        fake_run(tmp_path, VANILLA[seed], "method=vanilla", seed=seed)
    for seed, accuracy in [(7, 0.9), *reversed(list(enumerate(MORSE)))]:
        fake_run(tmp_path, accuracy, seed=seed)
    assert "| morse | 4 | 63.5 ± 18.7 (p = 0.042, 3 pairs) |" in write_report(tmp_path)
    vanilla, morse = read_csv(tmp_path / "report.csv")
    assert (vanilla["method"], vanilla["test/accuracy_p"], vanilla["epoch_seconds_mean"]) == ("vanilla", "", "0.25")
    assert float(vanilla["test/rare_accuracy_std"]) == pytest.approx(0.05)
    assert float(morse["test/accuracy_p"]) == pytest.approx(ttest_rel(MORSE, VANILLA, alternative="greater").pvalue)
    assert r"\mbox{vanilla} & 3 & 50.0 $\pm$ 10.0 & 25.0 $\pm$ 5.0 & 0.250 \\" in (tmp_path / "report.tex").read_text()
    page = (tmp_path / "report.html").read_text()
    assert "63.5 ± 18.7" in page and 'src="data:image/png' in page and "http" not in page.replace("http-equiv", "")


def test_unlike_runs_are_never_averaged_and_swept_values_get_curves(tmp_path):
    for rate in (0.6, 0.3):
        fake_run(tmp_path, 0.5, f"data.noise_rate={rate}", "method=morse_paper")
        for share in (0.25, 0.05):
            fake_run(tmp_path, 0.5, f"data.noise_rate={rate}", f"method.kept_share={share}")
        for weighted in (True, False):
            fake_run(tmp_path, 0.5, f"data.noise_rate={rate}", "method=vanilla", f"method.reweight={weighted}")
    low, high = make_tables(read_sweep(tmp_path)[0])
    assert (low.title(), high.setting["data.noise_rate"]) == ("demo, imbalance=100, noise_rate=0.3", 0.6)
    labels = ["vanilla reweight=False", "vanilla reweight=True", "morse kept_share=0.05", "morse kept_share=0.25"]
    assert [line.label() for line in low.lines] == [*labels, "morse_paper"]
    assert all(low.baseline(line) is low.lines[0] for line in low.lines)
    text = write_report(tmp_path)
    assert "Score over method.kept_share" in text and "Score over data.noise_rate" in text


@pytest.mark.parametrize(
    "difference", ["data.noise_type=pair", "data_dir=other", "trainer.max_epochs=3", "backbone=cnn"]
)
def test_methods_that_ran_on_different_terms_are_not_compared(tmp_path, difference):
    fake_run(tmp_path, 0.5, "method=vanilla")
    fake_run(tmp_path, 0.6, difference)
    assert [len(table.lines) for table in make_tables(read_sweep(tmp_path)[0])] == [1, 1]


def test_problems_are_listed_and_text_stays_text(tmp_path):
    good = fake_run(tmp_path, 0.5, r"data.name='<script>|$\nope$_'")
    (shutil.copytree(good, tmp_path / "cut") / "metrics.json").write_text("{")
    (shutil.copytree(good, tmp_path / "bad") / "metrics.json").unlink()
    (tmp_path / "bad/error.txt").write_text("Traceback\n=1+1 <b>out of memory")
    assert r"\<script\>\|\$\\nope\$\_" in write_report(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;out of memory" in page and "cannot be read" in page and "<script" not in page
    assert r"\$\textbackslash{}nope\$\_" in (tmp_path / "report.tex").read_text()
    assert read_csv(tmp_path / "report.csv")[1]["reason"].startswith("'=1+1")


def test_a_folder_without_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["malfit", "report", str(tmp_path)])
    with pytest.raises(SystemExit, match="holds no runs"):
        main()
