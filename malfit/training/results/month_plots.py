"""Figures of monthly runs, for one run and for a report."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from scipy.special import stdtrit

from malfit.training.results.drawing import plain

# One run's columns of `months.csv` or `confidence.csv`, with NaN for an empty cell.
Columns = Mapping[str, np.ndarray]
_SCORES = {
    "f1": "F1, %",
    "fnr": "false negatives, %",
    "fpr": "false positives, %",
    "drift": "drift: uncertain vectors, %",
}
_DENSITIES = [("right", "wrong"), ("true_positive", "true_negative"), ("known_family", "new_family")]


def by_month(title: str, lines: Mapping[str, Sequence[Columns]]) -> Figure:
    """A panel for each score and a line for each label: the mean of its runs, with a 95% t-interval."""
    runs = [run for same in lines.values() for run in same]
    names = [
        name
        for name in _SCORES
        if all(name in run for run in runs) and any(np.isfinite(run[name]).any() for run in runs)
    ] or ["f1"]
    figure, panels = _row(title, len(names), -(-len(lines) // 3))
    for axes, name in zip(panels, names, strict=True):
        for number, (label, same) in enumerate(lines.items()):
            months = same[0]["month"].astype("datetime64[M]")
            values = 100 * np.array([run[name] for run in same if len(run[name]) == len(months)])
            mean, colour = values.mean(0), colormaps["tab10"](number % 10)
            axes.plot(months, mean, ".--" if number > 9 else ".-", color=colour, lw=1, ms=2, label=plain(label))
            if (count := len(values)) > 1:
                half = stdtrit(count - 1, 0.975) * values.std(0, ddof=1) / count**0.5
                axes.fill_between(
                    months, (mean - half).clip(0), (mean + half).clip(0, 100), color=colour, alpha=0.15, lw=0
                )
        if len(validation := runs[0]["month"][runs[0]["split"] == "validation"].astype("datetime64[M]")):
            axes.axvspan(validation[0], validation[-1], color="0.9", zorder=0)
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
        axes.set_title(_SCORES[name], fontsize=9)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="lower center", ncols=3, fontsize=8, frameon=False)
    return figure


def by_batch(names: Sequence[str], shares: Columns) -> Figure:
    """A panel for each series of a state folder's batches."""
    figure, panels = _row("By batch", len(shares), 4)
    ticks = range(0, len(names), 1 + len(names) // 12)
    for axes, (name, values) in zip(panels, shares.items(), strict=True):
        axes.plot(100 * values, ".-", lw=1)
        axes.set_xticks(ticks, [plain(names[tick]) for tick in ticks], rotation=45, ha="right")
        axes.set_title(_SCORES.get(name, f"{name}, %"), fontsize=9)
        axes.set_ylim(0)
    return figure


def densities(title: str, runs: Sequence[Columns]) -> Figure:
    """The confidence of right and wrong answers (MORPH's Figure 1), and of the groups of its Figure 4."""
    centres, counts = runs[0]["confidence"], {name: sum(run[name] for run in runs) for name in runs[0]}
    pairs = [pair for pair in _DENSITIES if pair[0] in counts]
    kernel = np.exp(-0.5 * (np.subtract.outer(centres, centres) / 0.015) ** 2)
    figure, panels = _row(title, len(pairs), 0)
    for axes, pair in zip(panels, pairs, strict=True):
        for name in pair:
            total = np.sum(counts[name])
            density = kernel / kernel.sum(0) @ counts[name] / max(1, total) / (centres[1] - centres[0])
            axes.plot(centres, density, label=f"{name.replace('_', ' ')} ({total:,.0f} rows)")
        axes.set(xlabel="confidence", yscale="log", ylim=(0.003, 100))
        axes.legend(fontsize=8, frameon=False, loc="upper left")
    panels[0].set(ylabel="density")
    return figure


def _row(title: str, count: int, legend_lines: int) -> tuple[Figure, list[Axes]]:
    """Margins are fixed: fitting them would draw each figure twice."""
    width, height = max(7, 4 * count), 3.4 + 0.2 * legend_lines
    figure = Figure((width, height))
    figure.subplots_adjust(0.7 / width, (0.55 + 0.2 * legend_lines) / height, 0.985, 1 - 0.6 / height, wspace=0.16)
    figure.suptitle(plain(title), fontsize=10)
    panels = [figure.add_subplot(1, count, number + 1) for number in range(count)]
    for axes in panels:
        axes.grid(alpha=0.25)
        axes.tick_params(labelsize=8)
    return figure, panels
