"""The inputs and the plot of `docs/scout.md`, and the measurement of the check in `docs/month.md`.

    python benchmarks/scout.py shares varied.npz --data-dir FOLDER
    python benchmarks/scout.py plot SWEEP_DIR docs/scout.png
    python benchmarks/scout.py check data=apigraph labels_per_month=50 seed=0 [--careless-from 0 12 36]

`shares` writes APIGraph with each later month's share of malware drawn between 2% and 50%, by leaving out rows.
`plot` draws mean F1 against the budget for the sweep's runs on APIGraph, and prints their table.
`check` runs scout with these settings of `train.py`, and counts the refused updates. From each given month it also
branches off with eight months of careless answers, and then four of the run's rows.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
from hydra import compose, initialize_config_module
from matplotlib.figure import Figure
from sklearn.metrics import f1_score

from datamodules.oracle import Labelled, Month, shuffled, with_mistakes
from datamodules.sources import chen
from lightning_modules.drift.scout.method import FirstCommittee, Scout
from malfit.commands.report.runs import Run, read_sweep
from malfit.training.config.resolving import resolve
from malfit.training.prepared import Prepared

HI_ENC = {50: 89.2, 100: 90.4, 200: 92.7, 400: 93.5}  # Chen, Ding and Wagner (2023), from their result files.
Answering = Callable[[np.ndarray], np.ndarray]
CARELESS: dict[str, Answering] = {"inverted": lambda y: 1 - y, "all benign": np.zeros_like, "all malware": np.ones_like}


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
    rows = samples.take(np.sort(np.concatenate(kept)))
    np.savez(out, X=rows.features[:], y=rows.labels, months=np.asarray(rows.months))


def scores(run: Run) -> list[float]:
    """F1 and FPR in %, over the test months and from 2015."""
    months = run.series["months"]
    spans = months["split"] == "test", months["month"] >= "2015"
    return [100 * float(np.nanmean(months[key][span])) for span in spans for key in ("f1", "fpr")]


def plot(sweep: Path, out: Path) -> None:
    results = defaultdict(list)
    for run in read_sweep(sweep)[0]:
        keys = "data.name", "oracle_error", "data.drop_duplicates", "method.name", "labels_per_month"
        results[tuple(run.settings.get(key, 0) for key in keys)].append(scores(run))
    for key in sorted(results):
        print(
            *key,
            f"{len(results[key])} seeds:",
            np.mean(results[key], 0).round(2),
            np.std(results[key], 0).round(2),
        )
    figure = Figure((9, 3.6), layout="constrained")
    for axes, dropped in zip(figure.subplots(1, 2), (False, True), strict=True):
        for method in ("scout", "active"):
            budgets = [budget for budget in HI_ENC if ("apigraph", 0, dropped, method, budget) in results]
            means = [np.mean(results["apigraph", 0, dropped, method, budget], 0)[0] for budget in budgets]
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


def check(overrides: list[str], starts: list[int]) -> None:
    with initialize_config_module("conf", version_base="1.3"):
        settings = resolve(compose("config", ["method=scout", *overrides]))
    job, scout, seed = Prepared.load(settings, Path(), None, None), Scout(), settings["seed"]
    train, periods = job.splits.train, job.splits.months
    initial = Labelled(job.scaler(train.features), train.labels, train.labels)
    scout.model = FirstCommittee().fit(initial.features, initial.labels, 2, seed)
    scout.start(initial, seed, None)

    def follow(method: Scout, first: int, count: int, answering: Answering | None) -> np.ndarray:
        """Each month's F1, and whether its update was refused. Without `answering` the model stays as it is."""
        results = []
        for number, period in list(enumerate(periods))[first : first + count]:
            rng, order = shuffled(seed, number, period.rows.stop - period.rows.start)
            rows = job.splits.test.select(period.rows.start + order)
            given = Labelled(job.scaler(rows.features), rows.labels, rows.labels)
            given = with_mistakes(given, initial.labels, initial.families, settings["oracle_error"], rng.spawn(1)[0])
            given = replace(given, labels=answering(given.labels)) if answering else given
            probabilities = method.score(month := Month(number, rng, given, settings["labels_per_month"]))
            refused = answering and method.adapt(month, probabilities).note
            results.append((f1_score(rows.labels, probabilities.argmax(1)), bool(refused)))
        return np.array(results).reshape(-1, 2)

    months = []
    for number in range(len(periods)):
        if number in starts:
            standing = follow(scout, number + 1, 8, None)[:, 0].mean()
            for name, answering in CARELESS.items():
                careless = follow(branch := deepcopy(scout), number, 8, answering)
                after = follow(branch, number + 8, 4, np.copy)
                cost = standing - np.r_[careless[1:, 0], after[:1, 0]].mean()
                print(
                    f"{name} from month {number}: {careless[:, 1].sum():.0f} of {len(careless)} refused, F1 falls by "
                    f"{cost:.3f} from {standing:.3f}; then {after[:, 1].sum():.0f} of {len(after)} refused"
                )
        months.append(follow(scout, number, 1, np.copy)[0])
    f1, refused = np.array(months)[[period.split == "test" for period in periods]].T
    print(f"The run's own answers: {refused.sum():.0f} of {len(f1)} test months refused, mean F1 {f1.mean():.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["shares", "plot", "check"])
    parser.add_argument("arguments", nargs="+")
    parser.add_argument("--careless-from", type=int, nargs="*", default=[], metavar="MONTH", help="counted from 0")
    parser.add_argument("--data-dir", default="data")
    options = parser.parse_args()
    if options.what == "shares":
        write_shares(Path(options.arguments[0]), options.data_dir)
    elif options.what == "plot":
        plot(*map(Path, options.arguments))
    else:
        check(options.arguments, options.careless_from)


if __name__ == "__main__":
    main()
