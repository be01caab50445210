"""Time an epoch of each method against `vanilla`, and `vanilla` against a bare torch loop. Keep the machine idle.

    python benchmarks/methods.py [train.py overrides, such as data=lamda_imb100_noise60]

"Passes" is what a method's forward and backward passes explain, in epochs of `vanilla`. They are
counted in multiplications, with a forward pass as 1.
"""

import sys
import tempfile
import time
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from itertools import pairwise
from pathlib import Path
from statistics import median

import torch
from hydra import compose, initialize_config_module
from torch import nn

from datamodules.training_rows import TrainingRows
from lightning_modules.base import Method, Task
from lightning_modules.precision import CpuPrecision
from malfit.training import neural
from malfit.training.config.resolving import Config, resolve
from malfit.training.prepared import Prepared

EPOCHS, REPEATS = 4, 3
# Each is set to be past its warm-up in the timed epochs, which are all but the first.
METHODS = {
    "vanilla": [],
    "reweighted": ["method.reweight_from=0"],
    "bootstrap": [],
    "gce": [],
    "elr": [],
    "lrt": ["method.correct_from=0", "method.anchor_from=0"],
    "noise_adaptation": ["method.warm_up_epochs=1"],
    "lio": [],
    "label_sanitization": [],
    "mentormix": [],
    "coteaching_plus": [],
    "morse": ["method.warm_up_epochs=0"],
    "morse_paper": ["method.warm_up_epochs=0"],
}


def settings_for(name: str) -> Config:
    overrides = [f"method={name}", f"trainer.max_epochs={EPOCHS}", "trainer.enable_progress_bar=false"]
    with initialize_config_module("conf", version_base="1.3"):
        return resolve(compose("config", [*overrides, *METHODS[name], *sys.argv[1:]]))


def bare_epoch(method: Method, network: nn.Module, optimizer: torch.optim.Optimizer) -> float:
    """Seconds an epoch for the same batches with no Lightning, logging or bookkeeping."""
    times, (features, labels) = [], (method.data.features, method.data.labels)
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for rows in method.batches():
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(features[rows]), labels[rows]).backward()
            optimizer.step()
        times.append(time.perf_counter() - start)
    return sum(times[1:]) / (EPOCHS - 1)


def bare_loops(job: Prepared) -> dict[str, float]:
    """With malfit's own layers, precision and optimiser; and with stock torch in float32. Both on the CPU."""
    data = TrainingRows(job.scaler(job.splits.train.features), job.splits.train.labels, job.splits.class_count)
    method = neural.build_method(job.settings, Task(data))
    CpuPrecision(job.settings["trainer"]["precision"]).convert_module(method)
    (data := method.data).place(torch.device("cpu"), next(method.parameters()).dtype)
    own = bare_epoch(method, method.backbone, method.configure_optimizers())
    sizes, data.features = [data.features.shape[1], *job.settings["backbone"]["hidden"]], data.features.float()
    layers = (nn.Sequential(nn.Linear(a, b, bias=False), nn.BatchNorm1d(b), nn.ReLU()) for a, b in pairwise(sizes))
    stock = nn.Sequential(*layers, nn.Linear(sizes[-1], data.class_count))
    adam = torch.optim.Adam(stock.parameters(), weight_decay=2e-4, fused=True)
    return {"bare loop": own, "bare loop, stock torch": bare_epoch(method, stock, adam)}


def passes(name: str, job: Prepared) -> float:
    features = job.splits.train.features
    inputs = (features[:] != 0).sum(1).mean() if features.dtype == "uint8" else len(job.scaler.shift)
    products = [a * b for a, b in pairwise([inputs, *job.settings["backbone"]["hidden"], job.splits.class_count])]
    trained = 3 - products[0] / sum(products)  # The first layer passes no gradient back.
    steps = max(1, len(features) // 896) * 128 / len(features)
    extra = {"coteaching_plus": 2 * trained, "mentormix": 1 + trained}
    return (1 + steps * (6 + 7 * trained) if name.startswith("morse") else extra.get(name, trained)) / trained


def main() -> None:
    times: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(StringIO()):
        plain = Prepared.load(settings_for("vanilla"), Path(scratch), None, None)
        for _ in range(REPEATS):  # In turns, so that a slow minute weighs on all alike.
            for name, seconds in bare_loops(plain).items():
                times.setdefault(name, []).append(seconds)
            for name in METHODS:
                job = replace(plain, settings=settings_for(name), folder=Path(scratch, name))
                times.setdefault(name, []).append(neural.fit(job).timing["epoch_seconds"])
    print(f"{'':24}{'s an epoch':>11}{'x vanilla':>11}{'passes':>8}{'ratio':>7}")
    for name, measured in times.items():
        relative, explained = median(measured) / median(times["vanilla"]), passes(name, plain)
        print(f"{name:24}{median(measured):11.3f}{relative:11.2f}{explained:8.2f}{relative / explained:7.2f}")


if __name__ == "__main__":
    main()
