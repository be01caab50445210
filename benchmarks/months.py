"""Whole-process time and peak memory of the monthly methods, as ratios within one run. Keep the machine idle.

    python benchmarks/months.py apigraph --data-dir FOLDER [--baseline 'python plain_morse.py run']
    python benchmarks/months.py ember [--data-dir FOLDER]

`ember` generates 2 million rows of 2,381 values in EMBER's layout, which take 19 GB of disk.
"""

import argparse
import shlex
import tempfile
from pathlib import Path

import numpy as np
from measuring import TRAIN, measure
from speed import write_input

METHODS = {
    "apigraph": [
        "static",
        "morph",
        "active labels_per_month=100",
        "scout labels_per_month=50",
        "droidevolver",
        "droidevolver_pp",
    ],
    "ember": ["morph labels_per_month=100", "scout labels_per_month=100"],
}


def write_ember(folder: Path, year: int, rows: int = 1_000_000) -> None:
    """One release as `.dat` files with metadata. 2017-01 has 50,000 rows, like the real one."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=10_000)
    block = rng.lognormal(size=(len(labels), 2381)).astype(np.float32) + labels[:, None] * (rng.random(2381) < 0.02)
    months = np.r_[np.ones(50_000, int), np.linspace(2, 13, rows - 50_000, endpoint=False).astype(int)]
    folder.mkdir()
    for side, own in [("train", months[: rows * 4 // 5]), ("test", months[rows * 4 // 5 :])]:
        y = np.resize(labels, len(own))
        y.astype(np.float32).tofile(folder / f"y_{side}.dat")
        with (folder / f"X_{side}.dat").open("wb") as file:
            for _ in range(len(own) // len(block)):
                block[:, 0] = rng.random(len(block))
                block.astype(np.float32).tofile(file)
        lines = (f"{n},{side}{year}{n:055},{year}-{own[n]:02},{y[n]},{'f' * y[n]}" for n in range(len(own)))
        (folder / f"{side}_metadata.csv").write_text("\n".join([",sha256,appeared,label,avclass", *lines]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", choices=METHODS)
    parser.add_argument("--data-dir")
    parser.add_argument("--baseline", help="the MORSE command that benchmarks/speed.py takes, as the unit of time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.data == "ember" and not options.data_dir:
            write_ember(Path(scratch, "ember_2017_2"), 2017)
            write_ember(Path(scratch, "ember2018"), 2018)
        data = f"data={options.data.replace('ember', 'ember_temporal')}", f"data_dir={options.data_dir or scratch}"
        commands = {
            name: [*TRAIN, *data, *f"method={name}".split(), f"hydra.run.dir={scratch}/run"]
            for name in METHODS[options.data]
        }
        if options.baseline:
            write_input(dense := Path(scratch, "dense.npz"))
            commands = {"baseline": [*shlex.split(options.baseline), str(dense)]} | commands
        unit = 0.0
        for name, command in commands.items():
            cost = measure(command)
            unit = unit or cost.seconds
            memory = f"{cost.resident:7.0f} MB,{cost.unmapped:6.0f} MB beyond mapped files"
            print(f"{name:40}{cost.seconds:7.1f} s{cost.seconds / unit:7.3f} x{memory}", flush=True)


if __name__ == "__main__":
    main()
