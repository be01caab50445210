import csv
import gzip
import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import distlib
import numpy as np
import pytest
from hydra import compose, initialize_config_module
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from callbacks.curves import Curves
from datamodules.training_rows import TrainingRows
from lightning_modules.base import Task
from malfit.training import job
from malfit.training.config.resolving import resolve
from malfit.training.neural import build_method

ROOT = Path(__file__).parents[1]
SMALL = [
    "recipe.hidden=[32,32]",
    "recipe.epochs=8",
    "recipe.warm_up_epochs=3",
    "recipe.reweight_from=5",
    "recipe.lr_milestones=[6]",
    "trainer.accelerator=cpu",
]
_TEXTS = {file.stem: file.read_text() for file in sorted((ROOT / "conf/method").glob("*.yaml"))}
MONTHLY = [name for name, text in _TEXTS.items() if "lightning_modules.drift." in text]
METHODS = [name for name in _TEXTS if name not in MONTHLY]
CLASSICAL = [name for name in METHODS if "shared/classical" in _TEXTS[name]]
NEURAL = [name for name in METHODS if name not in CLASSICAL]


def quick(name):
    """A method, set to reach all its stages within SMALL's epochs."""
    options = {
        "lrt": ["correct_from=2", "anchor_from=1", "window=3"],
        "sift": ["epoch_share=1"],
        "noise_adaptation": ["warm_up_epochs=3"],
        "differential_training": ["rounds=1", "round_epochs=2"],
    }
    return [f"method={name}", *(f"method.{option}" for option in options.get(name, []))]


def blobs(sizes=(150, 150, 150, 12), width=20, seed=0):
    rng = np.random.default_rng(seed)
    centres = 2 * rng.normal(size=(len(sizes), width))
    y_train = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    y_test = np.repeat(np.arange(len(sizes)), 25)
    x_train, x_test = ((centres[y] + rng.normal(size=(len(y), width))).astype("f4") for y in (y_train, y_test))
    return {"X_train": x_train, "y_train": y_train, "X_test": x_test, "y_test": y_test}


def drifting(months=6, rows=200, seed=0):
    """Two training months and then the others. Malware is a fifth of the rows, and moves sideways."""
    rng = np.random.default_rng(seed)
    month, y = np.repeat(np.arange(months), rows), (rng.random(months * rows) < 0.2).astype(int)
    features = rng.normal(size=(len(y), 8))
    features[:, :6] += 4 * y[:, None] * np.c_[np.cos(month / 4), np.sin(month / 4)].repeat(3, 1)
    families = np.where(y, rng.choice(["a", "b", "c"], len(y), p=[0.6, 0.3, 0.1]), "")
    dates = (np.datetime64("2020-01") + month).astype(str)
    return {"X": features.astype("f4"), "y": y, "months": dates, "families": families}


def save_months(path, arrays):
    options = ["data.protocol=months", "data.train_months=..2020-02", "recipe.batch_size=32", "recipe.dropout=0"]
    return [*save_npz(path, arrays), *options]


def save_npz(path, arrays):
    np.savez(path, **arrays)
    return ["data=npz", f"data.path={path}"]


def config(*overrides):
    with initialize_config_module("conf", version_base="1.3"):
        return compose("config", list(overrides))


def train(folder, *overrides):
    """A small run in this process. Returns its metrics."""
    return job.run(resolve(config(*SMALL, *overrides)), folder)


def command(*arguments):
    return [sys.executable, str(ROOT / "train.py"), *map(str, arguments)]


def run_command(*arguments):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=300)


def method_on(labels, *overrides, width=6):
    """A method outside a Trainer, at epoch 0, on random rows with these labels."""
    labels = np.asarray(labels)
    features = np.random.default_rng(0).normal(size=(len(labels), width)).astype("f4")
    method = build_method(resolve(config(*SMALL, *overrides)), Task(TrainingRows(features, labels, labels.max() + 1)))
    method.class_weight = method.weights_for(method.data.labels)
    return method


def at_epoch(method, epoch):
    method.trainer = SimpleNamespace(current_epoch=epoch)
    return method


@contextmanager
def stop_after(epochs):
    """The run in this block gets SIGTERM in that epoch."""

    def interrupt(callback, trainer, method):
        if trainer.current_epoch + 1 == epochs:
            signal.raise_signal(signal.SIGTERM)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="143"):
        patch.setattr(Curves, "on_train_epoch_end", interrupt)
        yield


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def same_weights(one, other):
    a, b = (load_file(folder / "model" / "weights.safetensors") for folder in (one, other))
    return a.keys() == b.keys() and all(np.array_equal(a[key], b[key]) for key in a)


def board(folder):
    return EventAccumulator(str(folder / "tensorboard")).Reload()


def ember_lines(labels, months, families, first=0):
    """JSONL lines: one real record for malware and another for the rest, each with its own hash and size."""
    records = list(
        map(json.loads, gzip.decompress((ROOT / "tests/features/records.jsonl.gz").read_bytes()).splitlines())
    )
    lines = []
    for number, (label, month, family) in enumerate(zip(labels, months, families, strict=True), first):
        record = records[3 + (label == 1)]
        own = {"sha256": f"{number:064x}", "label": int(label), "appeared": month, "avclass": family}
        lines.append(json.dumps(record | own | {"general": record["general"] | {"size": number + 1}}))
    return lines


def launcher(name, patches=(), cut=None):
    """One of distlib's harmless Windows launchers, with hex written at some offsets and its tail cut off."""
    content = bytearray((Path(distlib.__file__).parent / name).read_bytes())
    for offset, text in patches:
        content[offset : offset + len(text) // 2] = bytes.fromhex(text)
    return bytes(content[:cut])


def malfit_command(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "malfit", *map(str, arguments)], capture_output=True, text=True, **options
    )
