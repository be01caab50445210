"""Grouping runs into tables, and the statistics over their seeds."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, TypeVar

from scipy.special import stdtr

from malfit.report.runs import Run

METRICS = {
    "test/accuracy": "accuracy",
    "test/macro_precision": "precision",
    "test/macro_f1": "F1",
    "test/rare_accuracy": "rare accuracy",
    "test/rare_precision": "rare precision",
    "test/rare_f1": "rare F1",
}
_ALWAYS = ["data.name", "data.imbalance", "data.noise_rate"]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Cell:
    """One value over seeds. `p` tests that it is above the baseline's, on `pairs` shared seeds."""

    mean: float
    deviation: float | None
    p: float | None = None
    pairs: int = 0


@dataclass(frozen=True)
class Line:
    """One method with one choice of its swept settings, `variant`."""

    settings: dict[str, Any]
    variant: dict[str, Any]
    by_seed: dict[int, dict[str, float]]

    def label(self, without: str = "") -> str:
        options = (f"{key.removeprefix('method.')}={value}" for key, value in self.variant.items() if key != without)
        return " ".join([self.settings["method.name"], *options])

    def cell(self, key: str, baseline: "Line | None" = None) -> Cell | None:
        own = self._values(key)
        if not own:
            return None
        theirs = baseline._values(key) if baseline and baseline is not self else {}
        differences = [own[seed] - theirs[seed] for seed in own if seed in theirs]
        deviation = stdev(own.values()) if len(own) > 1 else None
        return Cell(fmean(own.values()), deviation, paired_p(differences), len(differences))

    def _values(self, key: str) -> dict[int, float]:
        return {seed: values[key] for seed, values in self.by_seed.items() if key in values}


@dataclass(frozen=True)
class Table:
    """Lines that share `setting`: the data, backbone and trainer."""

    setting: dict[str, Any]
    lines: list[Line]

    def title(self, without: str = "") -> str:
        generated = any("data/generated" in values for values in self.lines[0].by_seed.values())
        name = self.setting["data.name"] + (" (generated data)" if generated else "")
        shown = ((key, v) for key, v in self.setting.items() if key not in ("data.name", without) and v != "None")
        return ", ".join([name, *(f"{key.removeprefix('data.')}={value}" for key, value in shown)])

    def baseline(self, line: Line) -> Line | None:
        """Plain `vanilla`. If it was swept too, the one that shares the most settings with `line`."""
        plain = (o for o in self.lines if o.settings["method.name"] == "vanilla" and not o.settings["method.reweight"])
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
    data never share a table. BatchNorm comes after it, as `morse_paper` brings its own choice.
    """

    def turn(key: str) -> tuple[bool, bool, bool]:
        return key.startswith("method.") or key == "backbone.batch_norm", not key.endswith(".name"), key == "data_file"

    keys = list(_ALWAYS)
    known = len(_by_values(runs, keys))
    for key in sorted({key: 0 for run in runs for key in run.settings}, key=turn):
        if (found := len(_by_values(runs, [*keys, key]))) > known or key == "method.name":
            keys, known = [*keys, key], found
    return keys


def make_tables(runs: Sequence[Run]) -> list[Table]:
    """One table for each setting, with `vanilla` first in each."""
    keys = swept_keys(runs)
    outer = [key for key in keys if not key.startswith("method.")]
    inner = [key for key in keys if key.startswith("method.")]
    varied = {
        same[0].settings["method.name"]: [key for key in inner if len(_by_values(same, [key])) > 1]
        for same in _by_values(runs, ["method.name"])
    }

    def line(same: list[Run]) -> Line:
        settings = same[0].settings
        variant = {key: settings.get(key) for key in varied[settings["method.name"]]}
        return Line(settings, variant, {run.seed: run.values for run in same})

    def order(run: Run) -> list[Any]:
        values = (run.settings.get(key) for key in [*outer, *inner])
        return [(0, v) if isinstance(v, int | float) else (1, "" if v == "vanilla" else str(v)) for v in values]

    return [
        Table({key: same[0].settings.get(key, "None") for key in outer}, list(map(line, _by_values(same, inner))))
        for same in _by_values(sorted(runs, key=order), outer)
    ]


def _by_values(runs: Sequence[Run], keys: Sequence[str]) -> list[list[Run]]:
    return grouped(runs, lambda run: tuple(run.settings.get(key) for key in keys))
