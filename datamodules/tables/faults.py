"""Why columns cannot be features: all of them in one message, with the command that gets past them."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from datamodules.labels.classes import MISSING
from datamodules.quality.advice import Advice, rerun_with
from datamodules.tables.numbers import Numbers

log = logging.getLogger(__name__)

_DATE = re.compile(r"\d{4}-\d\d(-\d\d.*)?|\d{1,4}/\d\d?/\d{2,4}.*|\d\d?[.-]\d\d?[.-]\d{4}.*")


def unusable(name: str, values: Counter[str], numbers: Numbers, advice: Advice) -> str | None:
    """Why a column that is not text is no column of numbers either. None if it only has stray cells."""
    present = Counter({value: count for value, count in values.items() if value not in MISSING})
    strays, (commonest, count) = numbers.word_counts[name], (present.most_common(1) or [("", 0)])[0]
    is_placeholder = 2 * count >= strays and not re.search(r"\d", commonest)
    if 2 * strays <= present.total() or (strays < present.total() and is_placeholder):
        return None
    if _DATE.fullmatch(commonest):
        return f"column {name!r} holds dates, such as {commonest[:60]!r}. To use them, say {advice.key('time')}."
    return (
        f"{numbers.describe(name)} Write numbers as 1234.5, with no unit or thousands mark. "
        f"If it holds categories, say {advice.key('text')}."
    )


def refusal(file: Path, drop: Mapping[str, str], strays: Sequence[str], others: Sequence[str], advice: Advice) -> str:
    """`drop` has the cause for each column that must be left out. `others` are causes that no argument mends."""
    message = listed(file, [*drop.values(), *strays, *others])
    remedies, arguments, gap = [], [], "\n" if "\n" in message else " "
    if drop:
        remedies.append(f"leave out {', '.join(map(repr, drop))}")
        arguments += advice.adding("drop", drop, advice.dropped)
    if strays:
        remedies.append("read stray cells as missing")
        arguments.append("--stray-cells=missing" if advice.options else "data.stray_cells=missing")
        message += f"{gap}A column that is no feature can be left out with {advice.key('drop')}."
    return f"{message}{gap}To {' and '.join(remedies)}, {rerun_with(arguments, file)}" if remedies else message


def listed(file: Path, causes: Sequence[str]) -> str:
    if len(causes) == 1:
        return f"{file}: {causes[0]}"
    return "\n  ".join([f"{file} has {len(causes)} faults:", *causes])


def report_strays(file: Path, counts: Mapping[str, int]) -> None:
    if counts:
        each = ", ".join(f"{count} in {name!r}" for name, count in list(counts.items())[:20])
        log.warning("%s: %d stray cells are read as missing: %s", file, sum(counts.values()), each)
