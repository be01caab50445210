"""What a sweep of 24 small runs costs beyond its runs' training and one start-up. Keep the machine idle.

    python benchmarks/sweep.py [train.py overrides]

The runs are 20 epochs on big2015, from $MALFIT_DATA. A run's training time is its `train_seconds`.
"""

import json
import sys
import tempfile
from pathlib import Path

from measuring import TRAIN, measure

SMALL = ["data=big2015", "trainer.max_epochs=20"]
GRID = ["method=vanilla,gce,morse", "data.noise_rate=0.3,0.6", "seed=0,1,2,3"]


def training_seconds(folder: str) -> float:
    return sum(json.loads(file.read_text())["train_seconds"] for file in Path(folder).rglob("timing.json"))


def main() -> None:
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as many:
        start_up = measure([*TRAIN, *SMALL, *sys.argv[1:], f"hydra.run.dir={one}"]).seconds - training_seconds(one)
        sweep = measure([*TRAIN, "-m", *SMALL, *GRID, *sys.argv[1:], f"hydra.sweep.dir={many}"])
        training = training_seconds(many)
    print(f"sweep {sweep.seconds:.1f} s, {sweep.resident:.0f} MB; training {training:.1f} s; start-up {start_up:.1f} s")
    print(f"(sweep - start-up) / training = {(sweep.seconds - start_up) / training:.3f}")


if __name__ == "__main__":
    main()
