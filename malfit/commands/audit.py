"""`malfit audit`: what is wrong with a data set, in words and as JSON."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from datamodules.errors import InputError
from datamodules.io.escaping import printable
from datamodules.io.outputs import Inputs, output
from datamodules.quality.audit import Findings, findings
from datamodules.tables.features import IdColumns
from malfit.commands.source import Source

_MOST_LINES = 10


def audit(source: Source, out: Path | None) -> str:
    """The report. `out` gets all findings as JSON."""
    with saved_as_json(out, "audit findings", [source.input, source.labels]) as report:
        report.update(_findings(source))
    return "\n".join(map(printable, _lines(source.input, report)))


@contextmanager
def saved_as_json(out: Path | None, kind: str, inputs: Inputs) -> Iterator[Findings]:
    """Yield an empty dict to fill, which is then written to `out`, if there is one. See `output`."""
    if out and out.suffix.lower() != ".json":
        raise InputError(f"{out} must be a .json file.")
    with output(out, kind, inputs) if out else nullcontext() as draft:
        yield (report := Findings())
        if draft:
            draft.write_text(json.dumps(report, indent=1) + "\n")


def _findings(source: Source) -> Findings:
    try:
        samples, ids = source.read(), []
    except IdColumns as error:
        samples, ids = None, list(error.columns)
    samples = samples or replace(source, drop=[*(source.drop or ()), *ids]).read()
    if not len(samples.labels):
        raise InputError(f"{source.input} has no rows to audit.")
    report = findings(samples)
    report["giveaways"] |= dict.fromkeys(ids, "is an id: it has another text in nearly every row")
    return report


def _lines(file: Path, report: Findings) -> Iterator[str]:
    rows, classes, repeats, conflicts = (report[key] for key in ("rows", "classes", "duplicates", "conflicts"))
    yield f"{file}: {rows:,} rows, {report['features']:,} features"
    yield from _section("Classes", (f"{name}: {size:,} ({size / rows:.1%})" for name, size in classes.items()))
    if len(classes) > _MOST_LINES:
        yield f"  The smallest has {min(classes.values()):,} rows."
    if (single := report["single_row_classes"]) > len(classes) / 2:
        yield f"  Most classes have one row ({single:,} of {len(classes):,}). Do the labels hold ids or file names?"
    split = "the data's own split" if repeats["own_split"] else "the hold-out of seed 0"
    yield ""
    yield f"Rows that repeat another's features: {repeats['all']:,} ({repeats['all'] / rows:.1%})"
    if repeats["all"] and repeats["test_rows"]:
        yield f"  In {split}, {repeats['train']:,} are within training and {repeats['test']:,} within testing."
        yield f"  {repeats['test_in_train']:,} of {repeats['test_rows']:,} test rows equal a training row."
    groups = (
        f"{', '.join(f'{size} {name}' for name, size in group['labels'].items())}; ids {', '.join(group['ids'][:3])}"
        for group in conflicts["largest"]
    )
    yield from _section("Groups of identical rows with different labels", groups, conflicts["groups"])
    yield from _section("Near-identical names", (f"{one!r} and {other!r}" for one, other in report["similar_names"]))
    yield from _section("Constant columns", report["constant_columns"])
    yield from _section("Columns that leak the label", (f"{n!r} {why}" for n, why in report["giveaways"].items()))
    yield from _section("Months with one class", (f"{month}: {n}" for month, n in report["one_class_months"].items()))


def _section(title: str, lines: Iterable[str], count: int | None = None) -> Iterator[str]:
    listed = list(lines)
    count = count or len(listed)
    yield ""
    yield f"{title}: {count or 'none'}"
    yield from (f"  {line}" for line in listed[:_MOST_LINES])
    if count > _MOST_LINES:
        yield f"  and {count - _MOST_LINES:,} more"
