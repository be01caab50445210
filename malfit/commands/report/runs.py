"""Reading what a sweep has left."""

import csv
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.errors import InputError, reason_in
from datamodules.io.escaping import printable
from datamodules.io.flatten import flatten
from datamodules.io.outputs import RECORDS
from malfit.training.results.month_plots import Columns

# Settings that change no result, or only repeat others.
_IGNORED = (
    *(
        "recipe.",
        "callbacks.checkpoint.",
        "callbacks.curves.",
        "logger.",
        "optimized_metric",
        "data.reader.",
        "trainer.enable_progress_bar",
    ),
    *("ckpt_path", "cache_dir", "working_dir", "rows_checksums."),
)


@dataclass(frozen=True)
class Run:
    """A finished job. `values` are its metrics and timings, and `series` a monthly job's tables by file stem."""

    folder: str
    seed: int
    settings: dict[str, Any]
    values: dict[str, float]
    series: dict[str, Columns] = field(default_factory=dict)


@dataclass(frozen=True)
class Problem:
    """A job without results: `state` is failed or missing."""

    state: str
    job: str
    reason: str


def read_sweep(sweep: Path) -> tuple[list[Run], list[Problem]]:
    """Every job at any depth under `sweep`."""
    if not sweep.is_dir():
        raise InputError(f"There is no folder {sweep.resolve()}.")
    runs, problems = [], []
    for folder in sorted(record.parent for record in sweep.rglob("config.json")):
        name = str(folder.relative_to(sweep))
        if re.fullmatch(r"fold\d+", folder.name) and (folder.parent / "config.json").exists():
            continue
        if (folder / "error.txt").exists():  # Any results beside it could not be checked against today's data.
            problems.append(Problem("failed", name, reason_in((folder / "error.txt").read_text("utf-8", "replace"))))
        elif (folder / "metrics.json").exists():
            try:
                runs.append(_read_run(folder, name))
            except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
                problems.append(Problem("failed", name, f"Its results cannot be read: {error}"))
        elif (folder / RECORDS).exists() or (folder / ".hydra").exists():
            problems.append(Problem("missing", name, "It was stopped, or is still running."))
    for note in sorted(sweep.glob("**/.sweep/pending/[!.]*")):
        problems.append(Problem("missing", note.read_text("utf-8", "replace"), "It has not started."))
    if not runs and not problems:
        raise InputError(f"{sweep.resolve()} holds no runs. Give the hydra.sweep.dir of a sweep.")
    return runs, problems


def _read_run(folder: Path, name: str) -> Run:
    config, metrics, timing = (json.loads((folder / f"{s}.json").read_bytes()) for s in ("config", "metrics", "timing"))
    seed = config.pop("seed")
    settings = {key: v for key, v in flatten(config) if not key.startswith(_IGNORED) and "_target_" not in key}
    settings |= {key: printable(value) for key, value in settings.items() if isinstance(value, str)}
    stems = ["months", "confidence"] if settings.get("data.protocol") == "months" else []
    values = {key: float(value) for key, value in (metrics | timing).items()}
    series = {stem: _read_columns(folder / f"{stem}.csv") for stem in stems}
    if settings.get("labels_per_month") and not (series and series["months"]["labels_used"].any()):
        settings["labels_per_month"] = 0  # A sweep gives its budget to methods that buy no labels, too.
    return Run(name, seed, settings, values, series)


def _read_columns(file: Path) -> Columns:
    columns = zip(*csv.reader(file.read_text("utf-8").splitlines()), strict=True)
    text = ("month", "split")
    return {name: np.array(cells if name in text else [float(c or "nan") for c in cells]) for name, *cells in columns}
