"""`malfit audit`: what is wrong with a data set, in words and as JSON."""

import json
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from datamodules.errors import InputError
from datamodules.io.escaping import printable
from datamodules.io.outputs import output
from datamodules.quality.audit import Findings, findings
from datamodules.tables.features import IdColumns
from malfit.commands.source import Source

_MOST_LINES = 10


def audit(source: Source, out: Path | None) -> str:
    """The report. `out` gets all findings as JSON."""
    if out and out.suffix.lower() != ".json":
        raise InputError(f"{out} must be a .json file.")
    with output(out, "audit findings", [source.input, source.labels]) if out else nullcontext() as draft:
        found = _findings(source)
        if draft:
            draft.write_text(json.dumps(found, indent=1) + "\n")
    return "\n".join(map(printable, _lines(source.input, found)))


def _findings(source: Source) -> Findings:
    try:
        samples, ids = source.read(), []
    except IdColumns as error:
        samples, ids = None, list(error.columns)
    samples = samples or replace(source, drop=[*(source.drop or ()), *ids]).read()
    if not len(samples.labels):
        raise InputError(f"{source.input} has no rows to audit.")
    found = findings(samples)
    found["giveaways"] |= dict.fromkeys(ids, "is an id: it has another text in nearly every row")
    return found


def _lines(file: Path, found: Findings) -> Iterator[str]:
    rows, classes, repeats, conflicts = (found[key] for key in ("rows", "classes", "duplicates", "conflicts"))
    yield f"{file}: {rows:,} rows, {found['features']:,} features"
    yield from _section("Classes", (f"{name}: {size:,} ({size / rows:.1%})" for name, size in classes.items()))
    if len(classes) > _MOST_LINES:
        yield f"  The smallest has {min(classes.values()):,} rows."
    if (single := found["single_row_classes"]) > len(classes) / 2:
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
    yield from _section("Near-identical names", (f"{one!r} and {other!r}" for one, other in found["similar_names"]))
    yield from _section("Constant columns", found["constant_columns"])
    yield from _section("Columns that leak the label", (f"{n!r} {why}" for n, why in found["giveaways"].items()))
    yield from _section("Months with one class", (f"{month}: {n}" for month, n in found["one_class_months"].items()))


def _section(title: str, lines: Iterable[str], count: int | None = None) -> Iterator[str]:
    listed = list(lines)
    count = count or len(listed)
    yield ""
    yield f"{title}: {count or 'none'}"
    yield from (f"  {line}" for line in listed[:_MOST_LINES])
    if count > _MOST_LINES:
        yield f"  and {count - _MOST_LINES:,} more"
