"""The report as HTML, Markdown, LaTeX and CSV."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape

from datamodules.io.csv_files import write_csv
from datamodules.io.escaping import printable
from datamodules.io.outputs import output
from malfit.commands.report.figures import make_plots
from malfit.commands.report.runs import Problem, read_sweep
from malfit.commands.report.tables import LOWER_IS_BETTER, Line, Table, make_tables

_LATEX = {"\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}", "<": "$<$", ">": "$>$", "±": r"$\pm$", "|": "$|$"}
_LATEX |= {letter: "\\" + letter for letter in "&%$#_{}"}
# Everything that a template prints goes through its format's function, so users' text stays text.
_ESCAPES = {
    "html": lambda value: escape(_one_line(value)),
    "md": lambda value: re.sub(r"[\\`*\[\]<>|&#!$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(value)),
    "tex": lambda value: _one_line(value).translate(str.maketrans(_LATEX)),
}


def write_report(sweep: Path) -> str:
    """Write `report.*` into `sweep`, and return the Markdown."""
    runs, problems = read_sweep(sweep)
    tables = make_tables(runs)
    plots = {f"report-{number}.png": plot for number, plot in enumerate(make_plots(tables), 1)}
    files = {name: plot.png for name, plot in plots.items()}
    content = {"name": sweep.resolve().name, "runs": len(runs), "problems": problems, "plots": plots}
    content["tables"] = [_as_text(table) for table in tables]
    for suffix, escaped in _ESCAPES.items():
        environment = Environment(
            loader=PackageLoader("malfit.commands.report", "."),
            finalize=escaped,
            undefined=StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        files[f"report.{suffix}"] = environment.get_template(f"report.{suffix}.jinja").render(content).encode()
    with ExitStack() as stack:  # No file is replaced unless all may be.
        drafts = {name: stack.enter_context(output(sweep / name, "a report")) for name in [*files, "report.csv"]}
        for name, written in files.items():
            drafts[name].write_bytes(written)
        _write_csv(drafts["report.csv"], tables, problems)
    return files["report.md"].decode()


def _one_line(value: object) -> str:
    return printable(" ".join(str(value).split()))


def _as_text(table: Table) -> dict[str, Any]:
    means = {key: [cell.mean for line in table.lines if (cell := line.cell(key))] for key in table.metrics}
    best = {key: (min if key in LOWER_IS_BETTER else max)(values) for key, values in means.items() if values}
    lines = []
    for line in table.lines:
        cells = [_cell_text(line, key, table.baseline(line), best[key]) for key in best]
        epoch, whole = line.cell("epoch_seconds"), line.cell("train_seconds")
        times = [f"{epoch.mean:.3f}" if epoch else "-", f"{whole.mean:.1f}" if whole else "-"]
        lines.append({"label": line.label(), "seeds": len(line.by_seed), "cells": cells, "times": times})
    return {"title": table.title(), "headings": [table.metrics[key] for key in best], "lines": lines}


def _cell_text(line: Line, key: str, baseline: Line | None, best: float) -> dict[str, Any]:
    if not (cell := line.cell(key, baseline)):
        return {"value": "-", "p": "", "best": False}
    digits = 2 if key.endswith("fpr") else 1
    value = " ± ".join(f"{100 * number:.{digits}f}" for number in (cell.mean, cell.deviation) if number is not None)
    p = "" if cell.p is None else "p < 0.001" if cell.p < 0.001 else f"p = {cell.p:.3f}"
    pairs = f", {cell.pairs} pairs" if p and cell.pairs < len(line.by_seed) else ""
    return {"value": value, "p": p + pairs, "best": cell.mean == best}


def _write_csv(path: Path, tables: Sequence[Table], problems: Sequence[Problem]) -> None:
    """A row for each line of each table, with every metric as a fraction; then a row for each problem."""
    rows: list[dict[str, Any]] = []
    for table in tables:
        for line in table.lines:
            row = {"method": line.settings["method.name"], **table.setting, **line.variant, "seeds": len(line.by_seed)}
            for key in {key: 0 for run in line.by_seed.values() for key in run.values}:
                if cell := line.cell(key, table.baseline(line)):
                    row |= {f"{key}_mean": cell.mean, f"{key}_std": cell.deviation}
                    row |= {f"{key}_p": cell.p} if key in table.metrics else {}
            rows.append(row | {"status": "finished"})
    rows += [{"status": problem.state, "job": problem.job, "reason": problem.reason} for problem in problems]
    names = {name: 0 for row in rows for name in row}
    write_csv(path, {name: [row.get(name) for row in rows] for name in names})
