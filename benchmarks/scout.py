"""The inputs and the plot of `docs/scout.md`.

    python benchmarks/scout.py shares varied.npz --data-dir FOLDER
    python benchmarks/scout.py plot SWEEP_DIR docs/scout.png

`shares` writes APIGraph with each later month's share of malware drawn between 2% and 50%, by leaving out rows.
`plot` draws mean F1 against the budget for the sweep's runs on APIGraph, and prints their table.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from datamodules.sources import chen
from malfit.report.runs import Run, read_sweep

HI_ENC = {50: 89.2, 100: 90.4, 200: 92.7, 400: 93.5}  # Chen, Ding and Wagner (2023), from their result files.


def write_shares(out: Path, data_dir: str) -> None:
    samples, rng = chen.read(data_dir, "apigraph", 2012), np.random.default_rng(0)
    assert samples.months is not None
    kept = [np.flatnonzero(samples.months == "2012-12")]
    for month in np.unique(samples.months)[1:]:
        odds = (share := rng.uniform(0.02, 0.5)) / (1 - share)
        benign, malware = (
            rng.permutation(np.flatnonzero((samples.months == month) & (samples.labels == name)))
            for name in ("benign", "malware")
        )
        kept += [benign[: round(len(malware) / odds)], malware[: round(len(benign) * odds)]]
    own = samples.take(np.sort(np.concatenate(kept)))
    np.savez(out, X=own.features[:], y=own.labels, months=np.asarray(own.months))


def scores(run: Run) -> list[float]:
    """F1 and FPR in %, over the test months and from 2015."""
    months = run.series["months"]
    spans = months["split"] == "test", months["month"] >= "2015"
    return [100 * float(np.nanmean(months[key][span])) for span in spans for key in ("f1", "fpr")]


def plot(sweep: Path, out: Path) -> None:
    found = defaultdict(list)
    for run in read_sweep(sweep)[0]:
        keys = "data.name", "oracle_error", "data.drop_duplicates", "method.name", "labels_per_month"
        found[tuple(run.settings.get(key, 0) for key in keys)].append(scores(run))
    for key in sorted(found):
        print(*key, f"{len(found[key])} seeds:", np.mean(found[key], 0).round(2), np.std(found[key], 0).round(2))
    figure = Figure((9, 3.6), layout="constrained")
    for axes, dropped in zip(figure.subplots(1, 2), (False, True), strict=True):
        for method in ("scout", "active"):
            budgets = [budget for budget in HI_ENC if ("apigraph", 0, dropped, method, budget) in found]
            means = [np.mean(found["apigraph", 0, dropped, method, budget], 0)[0] for budget in budgets]
            axes.plot(budgets, means, "o-", label=method)
        if not dropped:
            axes.plot(list(HI_ENC), list(HI_ENC.values()), "s--", color="gray", label="Hi-Enc, as published")
        axes.set(xscale="log", xlabel="labels a month", ylabel="mean F1 over 66 months, %")
        axes.set_title("APIGraph without duplicate rows" if dropped else "APIGraph", fontsize=10)
        axes.set_xticks(list(HI_ENC), list(map(str, HI_ENC)))
        axes.minorticks_off()
        axes.grid(alpha=0.25)
        axes.legend(frameon=False, loc="lower right")
    figure.savefig(out, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["shares", "plot"])
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--data-dir", default="data")
    options = parser.parse_args()
    if options.what == "shares":
        write_shares(options.paths[0], options.data_dir)
    else:
        plot(*options.paths)


if __name__ == "__main__":
    main()
