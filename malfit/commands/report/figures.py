"""The report's plots: the main score by method and over each swept value, and monthly runs over time."""

import io
import textwrap
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from malfit.commands.report.tables import Cell, Line, Table, grouped
from malfit.training.results.drawing import plain
from malfit.training.results.month_plots import by_month, densities

_MOST_PANELS, _MOST_CURVES = 12, 20
_AXIS = {False: "test accuracy, %", True: "mean monthly F1, %"}


@dataclass(frozen=True)
class Plot:
    caption: str
    png: bytes

    @property
    def base64(self) -> str:
        return b64encode(self.png).decode()


def make_plots(tables: Sequence[Table]) -> list[Plot]:
    """Bars show one standard deviation over seeds."""
    compared = [table for table in tables if len({line.settings["method.name"] for line in table.lines}) > 1]
    plots = [_by_method(compared)] if compared else []
    plots += [plot for table in tables[:_MOST_PANELS] if table.monthly for plot in _over_time(table)]
    keys = {key: 0 for table in tables for line in table.lines for key in [*line.variant, *table.setting]}
    return plots + [plot for key in keys if key not in ("data.name", "data_file") and (plot := _over(key, tables))]


def _over_time(table: Table) -> Iterator[Plot]:
    """Every line by month, then the confidence of the first."""
    shown = table.lines[:_MOST_CURVES]
    months = {line.label(): [run.series["months"] for run in line.by_seed.values()] for line in shown}
    yield _finished(by_month(table.title(), months), "By month, with 95% intervals over seeds", 1)
    counts = [run.series["confidence"] for run in table.lines[0].by_seed.values()]
    yield _finished(densities(f"{table.lines[0].label()} on {table.title()}", counts), "Confidence", 1)


def _by_method(tables: Sequence[Table]) -> Plot:
    figure, panels = _panels(len(tables), 1.2 + 0.26 * max(len(table.lines) for table in tables))
    for axes, table in zip(panels, tables, strict=False):
        means, deviations = _scores(table.lines)
        axes.errorbar(means, range(len(means)), xerr=deviations, fmt="o", capsize=3)
        axes.set_yticks(range(len(means)), [line.label() for line in table.lines], parse_math=False)
        axes.set(xlabel=_AXIS[table.monthly], ylim=(len(means) - 0.5, -0.5))
        _title(axes, table.title())
    return _finished(figure, "Score by method", len(tables))


def _over(key: str, tables: Sequence[Table]) -> Plot | None:
    """A panel for each setting and a curve for each method, both apart from `key`."""
    drawn = []
    for same in grouped(tables, lambda table: table.title(without=key)):
        lines = (line for table in same for line in table.lines if key in line.settings)
        if curves := [curve for curve in grouped(lines, lambda line: line.label(without=key)) if len(curve) > 1]:
            drawn.append((same[0].title(without=key), curves[:_MOST_CURVES]))
    if not drawn:
        return None
    figure, panels = _panels(len(drawn), 3.4)
    labels = list({curve[0].label(without=key): 0 for _, curves in drawn for curve in curves})
    for axes, (title, curves) in zip(panels, drawn, strict=False):
        numeric = all(type(line.settings[key]) in (int, float) for curve in curves for line in curve)
        for curve in curves:
            places: list[Any] = [line.settings[key] if numeric else plain(line.settings[key]) for line in curve]
            means, deviations = _scores(curve)
            number = labels.index(label := curve[0].label(without=key))
            style: dict[str, Any] = {"color": colormaps["tab10"](number % 10), "marker": "os^D"[number // 10 % 4]}
            axes.errorbar(places, means, deviations, capsize=3, label=plain(label), **style)
        axes.set(xlabel=plain(key), ylabel=_AXIS[curves[0][0].monthly])
        axes.legend(fontsize=7, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        _title(axes, title)
    return _finished(figure, f"Score over {key}", len(drawn))


def _scores(lines: Sequence[Line]) -> tuple[list[float], list[float]]:
    cells = [line.cell("months/mean_f1" if line.monthly else "test/accuracy") or Cell(nan, None) for line in lines]
    return [100 * cell.mean for cell in cells], [100 * (cell.deviation or 0) for cell in cells]


def _panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    count = min(count, _MOST_PANELS)
    across = min(count, 2)
    down = -(-count // across)
    figure = Figure((5.8 * across, height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, number + 1) for number in range(count)]


def _title(axes: Axes, title: str) -> None:
    axes.set_title(textwrap.fill(plain(title), 50), fontsize=9)
    axes.grid(alpha=0.25)


def _finished(figure: Figure, caption: str, panels: int) -> Plot:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=130)
    caption += f" (the first {_MOST_PANELS} of {panels})" if panels > _MOST_PANELS else ""
    return Plot(caption, buffer.getvalue())
