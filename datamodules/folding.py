"""When two names count as one."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cache

import numpy as np


def folded(name: str) -> str:
    """Without letter case, outer spaces and Unicode's alternative spellings."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def class_key(name: str) -> str:
    """Folded, and whatever the spaces between its words."""
    return " ".join(folded(name).split())


def id_key(name: str) -> str:
    """For a hash or a path, as any system spells it."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").casefold()


def finder(names: np.ndarray, key: Callable[[str], str]) -> Callable[[str], list[int]]:
    """A function from a cell to the places of that name, or if there are none, of those with the same `key`."""

    @cache
    def places(form: Callable[[str], str]) -> dict[str, list[int]]:
        found = defaultdict(list)
        for place, name in enumerate(map(form, names.astype(str).tolist())):
            found[name].append(place)
        return found

    return lambda cell: places(str.strip).get(cell.strip()) or places(key).get(key(cell), [])
