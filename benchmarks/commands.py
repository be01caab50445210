"""Every command and the Python API on generated tables, beside a plain script for the same job. Keep the machine idle.

    python benchmarks/commands.py [--inputs small usual tenfold wide classes rows] [--skip sift month]

It takes half an hour. Each figure is a whole process, start-up included.
`benchmarks/extraction.py` has `extract` and `vectorize`.
"""

import argparse
import contextlib
import csv
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from measuring import MALFIT, measure
from pyarrow import csv as arrow_csv


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    classes: int
    sparse: bool = False


INPUTS = {
    "small": Shape(200, 20, 2),
    "usual": Shape(10_000, 100, 2),
    "tenfold": Shape(100_000, 100, 2),
    "wide": Shape(2000, 17_000, 2, sparse=True),
    "classes": Shape(10_000, 100, 500),
    "rows": Shape(2_000_000, 20, 2),
}
_READ = """
import numpy as np, pyarrow.csv as csv
table = csv.read_csv("data.csv", csv.ReadOptions(block_size=2**24))
X, y = np.column_stack(table.columns[3:]).astype("f4"), table["label"].to_numpy(zero_copy_only=False)
"""
_FIT = """
from lightgbm import LGBMClassifier
from sklearn.model_selection import cross_val_predict
cut = len(y) * 4 // 5
model = LGBMClassifier(max_delta_step=10, verbose=-1)
cross_val_predict(model, X[:cut], y[:cut], cv=3, method="predict_proba")
model.fit(X[:cut], y[:cut])
model.predict(X[cut:]), model.booster_.save_model("plain.txt")
"""
_PREDICT = """
import lightgbm, pyarrow
probabilities = lightgbm.Booster(model_file="plain.txt").predict(X)
csv.write_csv(pyarrow.table({"id": table["id"], "chance": probabilities.reshape(len(X), -1).max(1)}), "plain.csv")
"""
_LOAD = "import malfit, numpy; malfit.load('sift').predict(numpy.load('X.npy'))"
_TABLE, _SOURCE = (
    "data=table data.path=data.csv data.label=label data.id=id data.time=seen",
    "data.csv --id id --time seen",
)
# A name, its arguments, and the plain script that it is compared with. Later ones use the files of earlier ones.
STEPS = [
    ("plain read", _READ, ""),
    ("audit", f"audit {_SOURCE}", "plain read"),
    ("share keygen", "share keygen -o lab.key", ""),
    ("share apply", f"share apply {_SOURCE} --key lab.key -o shared.npz", "plain read"),
    ("share audit", f"share audit {_SOURCE} --key lab.key", ""),
    ("plain LightGBM", _READ + _FIT, ""),
    ("train lightgbm", f"train {_TABLE} method=lightgbm hydra.run.dir=runs/lightgbm", "plain LightGBM"),
    ("plain predict", _READ + _PREDICT, ""),
    ("predict lightgbm", "predict runs/lightgbm data.csv --id id -o verdicts.csv", "plain predict"),
    ("report", "report runs", ""),
    ("train sift", f"train {_TABLE} method=sift hydra.run.dir=sift", "plain LightGBM"),
    ("predict sift", "predict sift data.csv --id id -o verdicts.csv", "plain predict"),
    ("API load, predict", _LOAD, "plain predict"),
    ("train scout", f"train {_TABLE} method=scout labels_per_month=50 hydra.run.dir=scout", "plain LightGBM"),
    ("month start", "month start lab scout", ""),
    ("month score", "month score lab data.csv --id id -o verdicts.csv", "plain predict"),
    ("month export", "month export lab -o queries.csv", ""),
    ("month import", "month import lab answers.csv", ""),
    ("month update", "month update lab", ""),
    ("month status", "month status lab", ""),
    ("month rollback", "month rollback lab", ""),
]
_FOR_TWO_CLASSES = ("month", "scout")


def write_input(shape: Shape) -> None:
    """Six months of rows whose classes overlap, as `data.csv` and `X.npy`, and answers for fifty of them."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(shape.rows) % shape.classes
    centres = rng.normal(size=(shape.classes, shape.columns)).astype(np.float32)
    if shape.sparse:
        features = (rng.random((shape.rows, shape.columns), np.float32) < 0.003 * np.exp(centres)[labels]).view(
            np.uint8
        )
    else:
        noise = rng.standard_normal((shape.rows, shape.columns), np.float32)
        features = (noise + centres[labels] * np.log(4 * shape.classes) * 1.5 / shape.columns**0.5).round(3)
    names = np.array(["benign", "malware"] if shape.classes == 2 else [f"family{n}" for n in range(shape.classes)])
    ids = np.strings.add("s", np.arange(shape.rows).astype(str))
    known = {
        "id": ids,
        "seen": np.datetime64("2020-01-01") + rng.integers(180, size=shape.rows),
        "label": names[labels],
    }
    columns = {f"f{number}": column for number, column in enumerate(np.ascontiguousarray(features.T))}
    arrow_csv.write_csv(pa.table(known | columns), "data.csv")
    np.save("X.npy", features)
    with Path("answers.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "label"), *zip(ids[:50], names[labels[:50]], strict=True)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--skip", nargs="+", default=[], help="leave out the steps whose names have these words")
    options = parser.parse_args()
    for name in options.inputs:
        skipped, seconds = [*options.skip, *_FOR_TWO_CLASSES * (INPUTS[name].classes > 2)], dict[str, float]()
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            with ProcessPoolExecutor(1) as other:  # A command's peak memory counts from that of this process.
                other.submit(write_input, INPUTS[name]).result()
            for step, arguments, baseline in (own for own in STEPS if not any(word in own[0] for word in skipped)):
                is_script = step.startswith(("plain", "API"))
                cost = measure([sys.executable, "-c", arguments] if is_script else [*MALFIT, *arguments.split()])
                seconds[step] = cost.seconds
                ratio = f"{cost.seconds / seconds[baseline]:6.2f} x {baseline}" if baseline in seconds else ""
                print(f"{name:8}{step:18}{cost.seconds:7.1f} s{cost.resident:7.0f} MB{ratio}", flush=True)


if __name__ == "__main__":
    main()
