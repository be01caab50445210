"""Cross-validation: one run for each fold, and their mean."""

import json
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from datamodules.errors import InputError
from datamodules.files import atomic, write_text
from malfit.training.config.resolving import Config
from malfit.training.run_folder import RunFolder

Run = Callable[[Config, RunFolder, Path | None], dict[str, float]]


def cross_validate(run: Run, settings: Config, folder: RunFolder, sweep_state: Path | None) -> dict[str, float]:
    """Each fold is a run of its own, in a subfolder. `predictions.csv` has all folds' rows."""
    if settings["ckpt_path"] is not None:
        raise InputError(
            "ckpt_path resumes one fold. Add data.fold=N hydra.run.dir=RUN/foldN, or run the folds with -m."
        )
    parts = [folder.path / f"fold{number}" for number in range(settings["data"]["folds"])]
    for number, part in enumerate(parts):
        with (fold := RunFolder(part, parent=folder)).locked():
            run(settings | {"data": settings["data"] | {"fold": number}}, fold, sweep_state)
    folder.begin()
    with atomic(folder.path / "predictions.csv") as draft, draft.open("wb") as file:
        for number, part in enumerate(parts):
            header, _, rows = (part / "predictions.csv").read_bytes().partition(b"\n")
            file.write((b"" if number else header + b"\n") + rows)
    write_text(folder.path / "timing.json", json.dumps(_mean(parts, "timing.json"), indent=1))
    return _mean(parts, "metrics.json")


def _mean(parts: list[Path], name: str) -> dict[str, float]:
    values = [json.loads((part / name).read_bytes()) for part in parts]
    return {key: fmean(own[key] for own in values if key in own) for key in {key: 0 for own in values for key in own}}
