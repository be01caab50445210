"""Whole-process time and peak memory of MORSE, as ratios within one run. Keep the machine idle.

    python benchmarks/speed.py [--baseline 'python plain_morse.py run'] [--data-dir FOLDER]

The input has BODMAS's benchmark shape: 5,050 training and 5,000 test rows of 2,381 features.
"""

import argparse
import shlex
import sys
import tempfile
from dataclasses import astuple
from pathlib import Path

import numpy as np
from measuring import TRAIN, measure


def write_input(path: Path, width: int = 2381, ones: int = 0) -> list[str]:
    """Noisy, imbalanced classes: real-valued, or with `ones` non-zero 0/1 cells a row. Returns the overrides."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(10, width)).astype(np.float32)
    arrays: dict[str, np.ndarray] = {}
    for side, sizes in [("train", [1000] * 5 + [10] * 5), ("test", [500] * 10)]:
        labels = np.repeat(np.arange(10), sizes)
        features = np.empty((len(labels), width), np.uint8 if ones else np.float32)
        for row, label in zip(features, labels, strict=True):
            values = 0.3 * centres[label] + rng.standard_normal(width, np.float32)
            row[:] = values >= np.partition(values, -ones)[-ones] if ones else values
        arrays |= {f"X_{side}": features, f"y_{side}": labels}
    moved = np.flatnonzero(rng.random(5050) < 0.75)
    arrays["y_train"][moved] = rng.permutation(arrays["y_train"][moved])
    np.savez(path, allow_pickle=False, **arrays)
    return ["data=npz", f"data.path={path}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baseline", help="another implementation's command, to which the .npz path is appended")
    parser.add_argument("--data-dir", help="also time lamda_imb100_noise60 from this folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        train = [*TRAIN, "method=morse", f"hydra.run.dir={scratch}/run"]
        dense = [*train, *write_input(Path(scratch, "dense.npz"))]
        commands = {"default": dense, "trainer.precision=32": [*dense, "trainer.precision=32"]}
        for width in (2381, 17_000):
            commands[f"0/1, 60 ones in {width}"] = [*train, *write_input(Path(scratch, f"{width}.npz"), width, 60)]
        if options.data_dir:
            commands["lamda"] = [*train, "data=lamda_imb100_noise60", f"data_dir={options.data_dir}"]
        if options.baseline:
            commands["baseline"] = [*shlex.split(options.baseline), f"{scratch}/dense.npz"]
        measure([sys.executable, "-m", "malfit.training.warm_up"])
        default = 0.0
        for name, command in commands.items():
            seconds, megabytes, _ = astuple(measure(command))
            default = default or seconds
            print(f"{name:24}{seconds:7.1f} s{seconds / default:7.2f} x default{megabytes:7.0f} MB", flush=True)


if __name__ == "__main__":
    main()
