import numpy as np
import pytest
from hydra import compose, initialize_config_module
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from support import NEURAL, ROOT, config, run_command

from datamodules.training_rows import TrainingRows
from lightning_modules.base import Task
from malfit.commands.report.runs import read_sweep
from malfit.training.config.resolving import digest, resolve
from malfit.training.neural import build_method

# Different jobs for each seed: the lines of the paper's table, times its settings.
JOBS = {4: 9, 5: 9, 6: 36, 7: 16, 8: 4, 9: 4, 10: 8, 11: 10, 12: 4, 13: 43, 14: 4, 15: 9, 16: 9, 17: 11, 18: 3, 19: 3}
EXPERIMENTS = {f"morse_table{number}": jobs for number, jobs in JOBS.items()} | {"morse_figure2": 40, "morse_drift": 2}
EXPERIMENTS |= {f"morph_figure{n}": jobs for n, jobs in {1: 1, 4: 1, 5: 3, 6: 3, 7: 6, 8: 3, 9: 4, 10: 3}.items()}
_TRANSFORMER = {
    "rq1": 35,
    "rq1_groups": 30,
    "rq2": 14,
    "rq3": 28,
    "rq3_window": 28,
    "rq4": 4,
    "rq5": 35,
    "rq6": 4,
    "rq7": 4,
}
EXPERIMENTS |= {f"transformer_{name}": jobs for name, jobs in (_TRANSFORMER | {"pilot": 144}).items()}


def test_every_file_is_listed():
    assert {file.stem for file in (ROOT / "conf/experiment").glob("*.yaml")} == set(EXPERIMENTS)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_experiment_has_the_jobs_of_its_table(name):
    with initialize_config_module("conf", version_base="1.3"):
        grid = compose("config", [f"experiment={name}"], return_hydra_config=True).hydra.sweeper.params
    parsed = OverridesParser.create().parse_overrides([f"{key}={grid[key]}" for key in grid if key != "seed"])
    points = BasicSweeper.split_arguments(parsed, None)[0]
    step = (
        1 if "per_method.point" in grid or len(points) < 10 else 11
    )  # Composing is slow, and a plain grid is regular.
    jobs = [resolve(config(f"experiment={name}", *point)) for point in points[::step]]
    assert len(set(map(digest, jobs))) == -(-EXPERIMENTS[name] // step)
    for settings in jobs:
        if settings["method"]["name"] in NEURAL:
            build_method(
                settings | {"backbone": {"name": "mlp", "hidden": []}},
                Task(TrainingRows(np.eye(10), np.arange(10) % 2, 2)),
            )


def test_an_experiment_takes_other_data_and_needs_no_sweep_flag(tmp_path, npz):
    done = run_command("experiment=morse_table19", *npz, "seed=3", "recipe.epochs=1", f"hydra.sweep.dir={tmp_path}")
    assert done.returncode == 0, done.stderr
    runs, problems = read_sweep(tmp_path)
    assert ([(run.settings["data.name"], run.seed) for run in runs], problems) == ([("npz", 3)] * 3, [])
