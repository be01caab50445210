"""Searches with Hydra's Optuna sweeper."""

import json

import pytest
import yaml
from hydra import compose, initialize_config_module
from hydra.types import RunMode
from hydra_plugins.hydra_optuna_sweeper._impl import create_params_from_overrides
from support import ROOT, read_csv, run_command, train

from malfit.commands.report.write import write_report
from malfit.training.launching.sweep import Bookkeeping


def with_hydra(*overrides):
    with initialize_config_module("conf", version_base="1.3"):
        return compose("config", list(overrides), return_hydra_config=True)


def test_a_search_survives_a_failed_trial_minimises_a_loss_and_is_repeated(tmp_path, npz):
    words = ["-m", "+tune=lightgbm", *npz, "optimized_metric=validation/loss", f"hydra.sweep.dir={tmp_path}"]
    words += ["method.estimator.n_estimators=5", "method.folds=choice(2,0)", "hydra.sweeper.n_trials=5"]
    assert run_command(*words).returncode == 0
    losses = [json.loads(file.read_text())["validation/loss"] for file in tmp_path.glob("*/metrics.json")]
    best = yaml.safe_load((tmp_path / "optimization_results.yaml").read_text())
    assert 2 <= len(losses) == 5 - len(list(tmp_path.glob("*/error.txt"))) < 5
    assert best["best_value"] == min(losses) < max(losses)
    write_report(tmp_path)
    assert sum(line["method"] == "lightgbm" for line in read_csv(tmp_path / "report.csv")) == len(losses)
    assert "has not started" not in (tmp_path / "report.md").read_text()
    assert run_command(*words).stderr.count("Skipped") == len(losses)


def test_a_search_in_which_every_trial_fails_stops_with_a_message(tmp_path):
    words = ["-m", "+tune=lightgbm", "data=npz", "data.path=missing.npz", f"hydra.sweep.dir={tmp_path}"]
    done = run_command(*words)
    assert done.returncode == 1 and "Every trial" in done.stderr and "Traceback" not in done.stderr
    assert len(list(tmp_path.glob("*/error.txt"))) == 5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["+tune=sift", "data.validation_share=0"], "needs data.validation_share"),
        (["hydra/sweeper=optuna"], "needs data.validation_share"),
        (["+tune=sift", "optimized_metric=test/accuracy"], "nothing is chosen on test rows"),
        (["+tune=network", "method=morph", "data=demo_temporal"], "data.validation_months"),
        (["+tune=sift", "optimized_metric=validation/mean_f1"], "monthly run, and no other"),
    ],
)
def test_a_search_that_no_trial_could_score_is_refused_first(tmp_path, words, message):
    cfg = with_hydra(*words, f"hydra.sweep.dir={tmp_path}")
    cfg.hydra.mode = RunMode.MULTIRUN
    with pytest.raises(SystemExit, match=message):
        Bookkeeping().on_multirun_start(cfg)
    assert not list(tmp_path.iterdir())


def test_a_stopped_search_starts_no_more_trials(tmp_path):
    (tmp_path / ".sweep").mkdir()
    (tmp_path / ".sweep/stop").write_text("15")
    with pytest.raises(SystemExit, match="143"):
        Bookkeeping().on_job_start(with_hydra("+tune=sift", f"hydra.sweep.dir={tmp_path}"))


@pytest.mark.parametrize("name", [file.stem for file in sorted((ROOT / "conf/tune").glob("*.yaml"))])
def test_both_ends_of_each_search_space_train(tmp_path, npz, name):
    params = with_hydra(f"+tune={name}").hydra.sweeper.params
    space = create_params_from_overrides([f"{key}={values}" for key, values in params.items()])[0]
    ends = {key: getattr(values, "choices", None) or (values.low, values.high) for key, values in space.items()}
    for end in (0, -1):
        chosen = [f"{key}={values[end]}" for key, values in ends.items()]
        assert "validation/accuracy" in train(tmp_path / str(end), f"+tune={name}", *npz, *chosen)
