"""Grouping runs into tables, and the statistics over their seeds."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, TypeVar

from scipy.special import stdtr

from malfit.commands.report.runs import Run

METRICS = {
    "validation/accuracy": "validation accuracy",
    "test/accuracy": "accuracy",
    "test/macro_precision": "precision",
    "test/macro_f1": "F1",
    "test/rare_accuracy": "rare accuracy",
    "test/rare_precision": "rare precision",
    "test/rare_f1": "rare F1",
    "test/family_recall": "recall on data.family",
}
MONTHLY_METRICS = {
    "validation/mean_f1": "validation F1",
    "months/mean_f1": "F1",
    "months/mean_fnr": "FNR",
    "months/mean_fpr": "FPR",
    "months/mean_precision": "precision",
    "months/mean_recall": "recall",
    "months/aut_f1": "area under time",
}
LOWER_IS_BETTER = ("months/mean_fnr", "months/mean_fpr")
_OF_METHOD = ("method.", "learner.", "labels_per_month", "transform.", "data.leave_out")
_BASELINES = ("vanilla", "static")
_ALWAYS = ["data.name", "data.imbalance", "data.noise_rate"]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Cell:
    """One value over seeds. `p` tests that it is better than the baseline's, on `pairs` shared seeds."""

    mean: float
    deviation: float | None
    p: float | None = None
    pairs: int = 0


@dataclass(frozen=True)
class Line:
    """One method with one choice of its swept settings, `variant`."""

    settings: dict[str, Any]
    variant: dict[str, Any]
    by_seed: dict[int, Run]

    @property
    def monthly(self) -> bool:
        return self.settings.get("data.protocol") == "months"

    def label(self, without: str = "") -> str:
        options = (f"{key.removeprefix('method.')}={value}" for key, value in self.variant.items() if key != without)
        return " ".join([self.settings["method.name"], *options])

    def cell(self, key: str, baseline: "Line | None" = None) -> Cell | None:
        ours = self._values(key)
        if not ours:
            return None
        theirs = baseline._values(key) if baseline and baseline is not self else {}
        sign = -1 if key in LOWER_IS_BETTER else 1
        differences = [sign * (ours[seed] - theirs[seed]) for seed in ours if seed in theirs]
        deviation = stdev(ours.values()) if len(ours) > 1 else None
        return Cell(fmean(ours.values()), deviation, paired_p(differences), len(differences))

    def _values(self, key: str) -> dict[int, float]:
        return {seed: run.values[key] for seed, run in self.by_seed.items() if key in run.values}


@dataclass(frozen=True)
class Table:
    """Lines that share `setting`: the data, backbone and trainer."""

    setting: dict[str, Any]
    lines: list[Line]

    @property
    def monthly(self) -> bool:
        return self.lines[0].monthly

    @property
    def metrics(self) -> dict[str, str]:
        """Headings by key."""
        return MONTHLY_METRICS if self.monthly else METRICS

    def title(self, without: str = "") -> str:
        generated = any("data/generated" in run.values for run in self.lines[0].by_seed.values())
        name = self.setting["data.name"] + (" (generated data)" if generated else "")
        shown = ((key, v) for key, v in self.setting.items() if key not in ("data.name", without) and v != "None")
        return ", ".join([name, *(f"{key.removeprefix('data.')}={value}" for key, value in shown)])

    def baseline(self, line: Line) -> Line | None:
        """`static` or plain `vanilla`. If it was swept too, the one that shares the most settings with `line`."""
        named = (other for other in self.lines if other.settings["method.name"] in _BASELINES)
        plain = (other for other in named if not other.settings.get("method.reweight"))
        return max(plain, key=lambda other: len(other.settings.items() & line.settings.items()), default=None)


def paired_p(differences: Sequence[float]) -> float | None:
    """The one-sided paired t-test of MORSE's appendix 10.2: small when the differences are above zero."""
    if len(differences) < 2 or not any(differences):
        return None
    mean, error = fmean(differences), stdev(differences) / len(differences) ** 0.5
    return float(stdtr(len(differences) - 1, -mean / error)) if error else float(mean < 0)


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Items with equal keys, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def swept_keys(runs: Sequence[Run]) -> list[str]:
    """Enough keys to tell all runs apart but for their seeds. One that follows from earlier keys is left out.

    The data, backbone and trainer come before the method, so that methods which ran on different
    data never share a table. BatchNorm comes after it, as `morse_paper` brings its own choice, and so
    does all but the data in monthly runs, whose methods bring their own networks.
    """
    monthly = any(run.series for run in runs)

    def turn(key: str) -> tuple[bool, ...]:
        later = key.startswith(_OF_METHOD) or key == "backbone.batch_norm" or (monthly and not key.startswith("data"))
        return later, key != "method.name", not key.endswith(".name"), key in ("data_checksum", "data_file")

    keys = list(_ALWAYS)
    told_apart = len(_by_values(runs, keys))
    for key in sorted({key: 0 for run in runs for key in run.settings}, key=turn):
        if (count := len(_by_values(runs, [*keys, key]))) > told_apart or key == "method.name":
            keys, told_apart = [*keys, key], count
    return keys


def make_tables(runs: Sequence[Run]) -> list[Table]:
    """One table for each setting, with the baseline first in each."""
    keys = swept_keys(runs)
    outer = [key for key in keys if not key.startswith(_OF_METHOD)]
    inner = [key for key in keys if key.startswith(_OF_METHOD)]
    has_budgets = any(run.settings.get("labels_per_month") for run in runs)
    varied = {
        same[0].settings["method.name"]: [key for key in inner if len(_by_values(same, [key])) > 1]
        for same in _by_values(runs, ["method.name"])
    }

    def line(same: list[Run]) -> Line:
        settings = same[0].settings
        variant = {key: settings.get(key) for key in varied[settings["method.name"]]}
        if has_budgets:
            variant["labels_per_month"] = settings.get("labels_per_month", 0)
        return Line(settings, variant, {run.seed: run for run in same})

    def order(run: Run) -> list[Any]:
        values = (run.settings.get(key) for key in [*outer, *inner])
        return [(0, v) if isinstance(v, int | float) else (1, "" if v in _BASELINES else str(v)) for v in values]

    return [
        Table({key: same[0].settings.get(key, "None") for key in outer}, list(map(line, _by_values(same, inner))))
        for same in _by_values(sorted(runs, key=order), outer)
    ]


def _by_values(runs: Sequence[Run], keys: Sequence[str]) -> list[list[Run]]:
    return grouped(runs, lambda run: tuple(run.settings.get(key) for key in keys))
