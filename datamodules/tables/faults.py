"""Why columns cannot be features: all of them in one message, with the command that gets past them."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from datamodules.labels.classes import MISSING
from datamodules.quality.advice import list_override, rerun_with
from datamodules.tables.numbers import Numbers

log = logging.getLogger(__name__)

_DATE = re.compile(r"\d{4}-\d\d(-\d\d.*)?|\d{1,4}/\d\d?/\d{2,4}.*|\d\d?[.-]\d\d?[.-]\d{4}.*")


@dataclass(frozen=True)
class Advice:
    """What the command is like: the columns that it drops, and whether it takes options or config keys."""

    dropped: Sequence[str] = ()
    options: bool = False

    def key(self, name: str) -> str:
        return f"--{name} NAME" if self.options else f"data.{name}=NAME"

    def arguments(self, drop: Sequence[str], strays: bool) -> list[str]:
        if self.options:
            return [f"--drop={name}" for name in drop] + ["--stray-cells=missing"] * strays
        return [list_override("data.drop", [*self.dropped, *drop])] * bool(drop) + ["data.stray_cells=missing"] * strays


def id_fault(name: str, advice: Advice) -> str:
    return f"column {name!r} has another value in nearly every row, as an id. If it is one, say {advice.key('id')}."


def unusable(name: str, values: Counter[str], found: Numbers, advice: Advice) -> str | None:
    """Why a column that is not text is no column of numbers either. None if it only has stray cells."""
    present = Counter({value: count for value, count in values.items() if value not in MISSING})
    strays, (commonest, count) = found.word_counts[name], (present.most_common(1) or [("", 0)])[0]
    is_placeholder = 2 * count >= strays and not re.search(r"\d", commonest)
    if 2 * strays <= present.total() or (strays < present.total() and is_placeholder):
        return None
    if _DATE.fullmatch(commonest):
        return f"column {name!r} holds dates, such as {commonest[:60]!r}. To use them, say {advice.key('time')}."
    return (
        f"{found.describe(name)} Write numbers as 1234.5, with no unit or thousands mark. "
        f"If it holds categories, say {advice.key('text')}."
    )


def refusal(file: Path, drop: Mapping[str, str], strays: Sequence[str], others: Sequence[str], advice: Advice) -> str:
    """`drop` has the cause for each column that must be left out. `others` are causes that no argument mends."""
    message = listed(file, [*drop.values(), *strays, *others])
    remedies = [f"leave out {', '.join(map(repr, drop))}"] * bool(drop) + ["read stray cells as missing"] * bool(strays)
    if not remedies:
        return message
    gap = "\n" if "\n" in message else " "
    if strays:
        message += f"{gap}A column that is no feature can be left out with {advice.key('drop')}."
    return f"{message}{gap}To {' and '.join(remedies)}, {rerun_with(advice.arguments(list(drop), bool(strays)), file)}"


def listed(file: Path, causes: Sequence[str]) -> str:
    if len(causes) == 1:
        return f"{file}: {causes[0]}"
    return "\n  ".join([f"{file} has {len(causes)} faults:", *causes])


def report_strays(file: Path, counts: Mapping[str, int]) -> None:
    if counts:
        each = ", ".join(f"{count} in {name!r}" for name, count in list(counts.items())[:20])
        log.warning("%s: %d stray cells are read as missing: %s", file, sum(counts.values()), each)
