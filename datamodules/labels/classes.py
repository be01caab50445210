"""What class names mean."""

import logging
import re
import zlib
from collections.abc import Collection, Sequence
from decimal import Decimal

import numpy as np

from datamodules.labels import benign
from datamodules.labels.normalising import normalised

log = logging.getLogger(__name__)

MISSING = ["", "?", "na", "n/a", "#n/a", "nan", "null", "none"]
# What spreadsheets, pandas and databases also write where they have no value.
_NO_LABEL = {*MISSING, "<na>", "#na", "n.a.", "-nan", "(null)", "<null>", "\\n", "-", "--", "\N{EM DASH}"}
_NO_LABEL |= {"#null!", "#value!", "#ref!", "#name?", "#div/0!", "#num!"}
_TRUTH = {"false": "0", "true": "1"}
_LONG_NAME, _PADDED_LETTERS = 64, 2**22
OTHER = "(Other)"  # Stands for the rare values of a column of text. No normalised value has a capital.


def numbered(names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different names, sorted, and each row's place among them. Unlike `np.unique`'s inverse, it sorts no rows."""
    if names.dtype.kind == "T":  # NumPy is slow to search text of variable width.
        cells = names.tolist()
        place_of = {name: place for place, name in enumerate(sorted(set(cells)))}
        return np.array(list(place_of), names.dtype), np.fromiter(map(place_of.__getitem__, cells), int, len(cells))
    different = np.unique(names)
    return different, np.searchsorted(different, names)


def whole_number(text: str) -> str | None:
    """The plain spelling of a whole number: 1 for 1.0, 1,0, +1 and 1.0e+00. With leading zeros it is a name."""
    if not re.fullmatch(r"[-+]?(0|[1-9]\d*)([.,]\d*([eE][-+]?\d\d?)?)?", text):
        return None
    value = Decimal(text.replace(",", "."))
    return str(int(value)) if abs(value) < 10**18 and value == int(value) else None


def class_names(spellings: Sequence[str], no_label: Collection[str] | None = None) -> list[str]:
    """What each of a column's different cells means: "" for a missing label, and else as `merged_truth` has it.

    `no_label` replaces the usual spellings of a missing label. Of those, `NA` is a name among families.
    """
    keys = list(map(normalised, spellings))
    missing = _NO_LABEL if no_label is None else set(map(normalised, no_label))
    if no_label is None and "na" in keys and _are_families(set(keys) - missing):
        log.warning("'NA' is read as a family's name. If it means no label, clear it, or set data.no_label=[NA].")
        missing = missing - {"na"}
    if unlabelled := sorted({text for text, key in zip(spellings, keys, strict=True) if key and key in missing}):
        log.warning("These cells are read as no label: %s", ", ".join(map(repr, unlabelled)))
    name_of = {key: "" if key in missing else text for text, key in zip(spellings, keys, strict=True)}
    typed = {f"{key}.": name for key, name in name_of.items() if name}  # With a full stop, as in "benign."
    return merged_truth([name_of[key] and typed.get(key, text) for text, key in zip(spellings, keys, strict=True)])


def _are_families(names: Collection[str]) -> bool:
    """Not verdicts, and not mostly numbers."""
    words = [name for name in names if not whole_number(name) and name not in (*_TRUTH, "yes", "no")]
    return 2 * len(words) >= len(names) and not any(benign.malice(word) > 0 for word in words)


def merged_truth(spellings: list[str]) -> list[str]:
    """TRUE and FALSE as 1 and 0, if either number is there too."""
    if _TRUTH.keys().isdisjoint(map(str.lower, spellings)) or {"0", "1"}.isdisjoint(map(whole_number, spellings)):
        return spellings
    return [_TRUTH.get(text.lower(), text) for text in spellings]


def shortened(names: list[str], rows: int) -> list[str]:
    """Labels are stored at the width of the longest. One that would inflate `rows` rows is cut, and stays distinct."""
    most = max(_LONG_NAME, _PADDED_LETTERS // max(1, rows))
    if count := sum(len(name) > most for name in names):
        log.warning("%d class names of over %d characters are shortened.", count, most)
    return [f"{name[:24]}~{zlib.crc32(name.encode()):08x}" if len(name) > most else name for name in names]


def as_labels(names: np.ndarray) -> np.ndarray:
    """Whole numbers if all are, so that 2, 2.0 and 10 group and sort as they would in an .npz file.

    Among names, too, a number has one spelling, and -1 is no label unless it is one of two classes.
    """
    spellings, places = numbered(names)
    numbers = {text: number for text in spellings.tolist() if (number := whole_number(text))}
    plain = [numbers.get(text, text) for text in spellings.tolist()]
    classes, are_signs = set(plain) - {""}, set(numbers.values()) == {"-1", "1"}
    if classes == set(numbers.values()) and not (are_signs and "" in plain):  # An empty cell must not join class -1.
        return np.array([int(text or -1) for text in plain], int)[places]
    return np.array(["" if text == "-1" and len(classes) > 2 and not are_signs else text for text in plain])[places]
