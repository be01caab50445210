"""What each of sift's parts adds, how well it tells unknown families, and how its time grows.

    python benchmarks/sift.py ablation data=big2015_imb100_noise60
    python benchmarks/sift.py unknown data=big2015_imb20_noise30
    python benchmarks/sift.py time

The first two use its ridge classifier without the network. Keep the machine idle for the last.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import torch
from hydra import compose, initialize_config_module
from measuring import TRAIN, measure

from datamodules.splits.rows import Splits
from datamodules.training_rows import TrainingRows
from datamodules.transforms.scaling import Scaler
from lightning_modules.base import Task
from lightning_modules.noise.sift.method import Sift
from lightning_modules.noise.sift.ridge import WithRidge
from malfit.training.config.resolving import Config, resolve
from malfit.training.neural import build_method
from malfit.training.source import load_splits

ABLATIONS: list[Config] = [{}, {"rounds": 0}, {"rounds": 1}, {"sifting_balance": 1}, {"balance": 0}]


def fitted(settings: Config, splits: Splits, rows: np.ndarray) -> tuple[WithRidge, torch.Tensor]:
    """The model after sifting these training rows, and the scaled test rows."""
    scaler = Scaler.fit(features := splits.train.features[rows])
    method = build_method(settings, Task(TrainingRows(scaler(features), splits.train.labels[rows], splits.class_count)))
    assert isinstance(method, Sift)
    method.before_training(lambda _: None)
    return method.backbone, torch.from_numpy(scaler(splits.test.features))


def ablation(settings: Config) -> None:
    every = [load_splits(settings | {"seed": seed}) for seed in range(6)]
    for change in ABLATIONS:
        scores = []
        for seed, splits in enumerate(every):
            own = settings | {"seed": seed, "method": settings["method"] | change}
            model, test = fitted(own, splits, np.arange(len(splits.train.labels)))
            scores.append(((model.embedding(test) @ model.weights).argmax(1).numpy() == splits.test.labels).mean())
        print(f"{change}: accuracy {np.mean(scores):.3f}", flush=True)


def unknown(settings: Config) -> None:
    """Each family in turn is left out, both its rows and its label."""
    splits, shares = load_splits(settings), []
    true = splits.train.labels if splits.clean is None else splits.clean
    for family in range(splits.class_count):
        model, test = fitted(settings, splits, np.flatnonzero((true != family) & (splits.train.labels != family)))
        flags, new = model.unknown(test, 0.05).numpy(), splits.test.labels == family
        shares.append([flags[~new].mean(), flags[new].mean()])
    print(
        "At a rate of 0.05, declined: {:.3f} of known families' rows, {:.3f} of the new one's".format(
            *np.mean(shares, 0)
        )
    )


def times() -> None:
    rng, unit = np.random.default_rng(0), 0.0
    with tempfile.TemporaryDirectory() as scratch:
        for method, rows in [("sift", 5000), ("morse", 5000), ("sift", 50_000)]:
            labels = rng.integers(10, size=rows)
            np.savez(file := Path(scratch, "rows.npz"), X=rng.normal(size=(rows, 100)) + np.eye(100)[labels], y=labels)
            cost = measure([*TRAIN, f"method={method}", "data=npz", f"data.path={file}", f"hydra.run.dir={scratch}"])
            seconds = json.loads(Path(scratch, "timing.json").read_text())["train_seconds"]
            unit = unit or seconds
            print(f"{method} on {rows} rows: training {seconds / unit:.2f} x; {cost.seconds:.1f} s in all", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["ablation", "unknown", "time"])
    parser.add_argument("overrides", nargs="*", help="as for train.py")
    options = parser.parse_args()
    if options.what == "time":
        times()
        return
    with initialize_config_module("conf", version_base="1.3"):
        settings = resolve(compose("config", ["method=sift", *options.overrides]))
    (ablation if options.what == "ablation" else unknown)(settings)


if __name__ == "__main__":
    main()
