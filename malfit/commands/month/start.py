"""Making a state folder from a finished run."""

import json
import re
import shutil
from contextlib import chdir, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.files import DRAFT, atomic, flush
from datamodules.labels.benign import announce, benign_class
from datamodules.splits.rows import Splits
from datamodules.transforms.scaling import Scaler
from lightning_modules.drift.scout.coreset import MOST_CHECKED, choose_coreset
from lightning_modules.drift.scout.state import RunState
from lightning_modules.drift.scout.updates import fit_committee
from lightning_modules.saved.fit_result import Arrays, FitResult
from lightning_modules.saved.model import Model
from lightning_modules.saved.month_checkpoint import MonthState
from lightning_modules.saved.store import load_model
from malfit.commands.month.state import FORMAT_VERSION, LOCK, Ledger, State, locked


def start(state: Path, run: Path, benign: str | None, data: Path | None) -> str:
    """A run of `scout` goes on as it is. For any other, scout first learns from that run's rows."""
    run = run.parent if (run / "model.json").is_file() else run
    model, settings = load_model(run), _settings(run)
    if len(model.classes) != 2 or model.scaler.is_raw or model.features.transform:
        raise InputError(
            f"malfit month takes a model of two classes, benign and malware, on features that are neither raw bytes "
            f"nor transformed. {run} has {len(model.classes)} classes and {model.features.name} features."
        )
    names, is_monthly = model.classes.astype(str).tolist(), settings["data"]["protocol"] == "months"
    named = settings["data"].get("benign") if benign is None else benign
    benign = benign_class(model.classes, named, settings["data"].get("label"), "--benign")
    if is_monthly and benign != names[0]:
        raise InputError(f"This run took {names[0]!r} for the benign class. Train again with data.benign=NAME.")
    saved = MonthState.load(run / "checkpoints" / "last.ckpt", {}) if is_monthly else MonthState({}, {})
    guided, months = saved.values.get("kind") != "committee", len(saved.values.get("entries", []))
    if state.exists() and not (state / LOCK).exists() and any(state.iterdir()):
        raise InputError(f"{state} is not empty. Name a new folder for the state.")
    splits = _splits(run, settings, data, model) if guided else None

    id_column = None if settings["data"].get("id") is None else str(settings["data"]["id"])
    state.mkdir(parents=True, exist_ok=True)
    with locked(state):
        if any((state / name).exists() for name in ("state.json", "batches", "answers")):
            raise InputError(f"{state} is a state folder already. Name a new one.")
        classes = sorted(names, key=lambda name: name != benign)
        new = State(state, Ledger(FORMAT_VERSION, settings["seed"], classes, months, guided, id_column))
        with atomic(new.model_folder(0)) as draft:
            shutil.copytree(run / "model", draft, ignore=shutil.ignore_patterns(f"{DRAFT}*"))
        flush(new.model_folder(0))
        queried = saved.arrays.get("bought", {})
        new.write("start", _learnt(new, model, splits, queried) if splits else saved.arrays["memory"] | queried)
        return new.commit(f"Started from {run} as model 0. {announce(model.classes, benign)}")


def _settings(run: Path) -> dict[str, Any]:
    try:
        settings: dict[str, Any] = json.loads((run / "config.json").read_bytes())
        (run / "metrics.json").stat()
        return settings | {"seed": int(settings["seed"]), "data": dict(settings["data"])}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{run} must be the whole folder of a finished run: {error}") from error


def _splits(run: Path, settings: dict[str, Any], data: Path | None, model: Model) -> Splits:
    """The run's rows, read again. `data` is where they are now."""
    from malfit.training import earlier_runs
    from malfit.training.prepared import Prepared
    from malfit.training.source import named_files

    config, reader = settings, settings["data"]["reader"]
    if not re.fullmatch(r"datamodules\.sources\.\w+\.read\w*", reader["_target_"]):  # A file chooses no other code.
        raise InputError(f"This run's data has a reader, {reader['_target_']}, that is not in datamodules.sources.")
    if "." in str(reader.get("features")) and reader["_target_"].startswith("datamodules.sources.executables."):
        raise InputError(
            f"This run's features come from your own code, {reader['features']}. Write them to an .npz with "
            "`malfit extract`, and train on that."
        )
    settings = earlier_runs.as_released(config) if earlier_runs.is_released(config) else config
    if settings["data"]["protocol"] == "months":
        settings = earlier_runs.with_training_months(
            settings, MonthState.identity_in(run / "checkpoints" / "last.ckpt")
        )
    if data:
        key = "path" if "path" in reader else "data_dir"
        reader[key] = settings["data"][key] = str(data.resolve())
    paths = [*named_files(settings), *([str(reader["data_dir"])] if "data_dir" in reader else [])]
    with chdir(_working_dir(run := run.resolve(), config, paths)):
        try:
            splits = (job := Prepared.load(settings, run, None, None)).splits
        except InputError as error:
            raise InputError(f"Scout needs the run's rows. If they have moved, give --data PATH. {error}") from error
        same = splits.space == model.features and splits.names[: splits.class_count].tolist() == model.classes.tolist()
        if not same or not earlier_runs.had_rows(run, config, job, tested=not splits.months):
            raise InputError("These are not the rows and labels that the run had. Train again on them.")
    return splits


def _working_dir(run: Path, config: dict[str, Any], paths: list[str]) -> Path:
    """Where the run's relative paths lead to its files: where it was started, or if all has moved, near it."""
    import yaml

    started, hydra = config.get("working_dir"), run / ".hydra" / "hydra.yaml"
    if started is None and hydra.is_file():  # As malfit 0.2 left it.
        with suppress(LookupError, TypeError, yaml.YAMLError):
            started = yaml.safe_load(hydra.read_bytes())["hydra"]["runtime"]["cwd"]
    folders = filter(Path.is_dir, [*map(Path, filter(None, [started])), Path.cwd(), run, *run.parents])
    return max(folders, key=lambda folder: sum((folder / Path(path).expanduser()).exists() for path in paths))


def _learnt(state: State, model: Model, splits: Splits, queried: Arrays) -> Arrays:
    """Write the guide, and return what a run of `scout` would remember."""
    rng, seed = np.random.default_rng(state.ledger.seed), state.ledger.seed
    malware, scaler = state.malware_in(model), Scaler.fit(splits.train.features, keep_constant=True)
    coreset, _ = choose_coreset(
        scaler(splits.train.features), (splits.train.labels == malware).astype(int), rng, splits.trusted
    )
    first_logits = None
    if not splits.months:  # Its test rows are the only ones on which the run's model can be compared fairly.
        test = splits.test.select(rng.permutation(np.flatnonzero(splits.test.labels < 2))[:MOST_CHECKED])
        is_malware = (test.labels == malware).astype(int)
        coreset = replace(coreset, check_features=scaler(test.features), check_labels=is_malware)
        first_logits = model.predict_proba(test.features)[:, malware] - 0.5
    features, labels = queried.get("features", coreset.features[:0]), queried.get("labels", np.empty(0, int))
    first = RunState.first(seed, coreset, features, labels)
    guide, classes = fit_committee(coreset, first.posteriors, seed), model.classes[[1 - malware, malware]]
    state.keep("guide", Model(classes, model.features, scaler, FitResult("committee", {}, guide.arrays, np.empty(0))))
    logits = coreset.logits_under(guide) if first_logits is None else first_logits
    return first.memory() | vars(first.answers) | {"first_odds": logits}
