"""When two names count as one."""

import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np


def normalised(name: str) -> str:
    """Without letter case, outer spaces and Unicode's alternative spellings."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def class_key(name: str) -> str:
    """Normalised, and whatever the spaces between its words."""
    return " ".join(normalised(name).split())


def id_key(name: str) -> str:
    """For a hash or a path, as any system spells it."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").casefold()


def finder(names: np.ndarray, key: Callable[[str], str]) -> Callable[[str], list[int]]:
    """A function from a cell to the places of that name, or if there are none, of those with the same `key`."""
    texts = names if names.dtype.kind == "T" else names.astype(str, copy=False)

    @cache
    def index(form: Callable[[str], str]) -> tuple[np.ndarray, np.ndarray]:
        hashes = np.fromiter(map(hash, map(form, texts.tolist())), np.int64, len(texts))
        return hashes[order := hashes.argsort()], order

    def places(form: Callable[[str], str], cell: str) -> list[int]:
        (hashes, order), name = index(form), form(cell)
        alike = order[hashes.searchsorted(hash(name)) : hashes.searchsorted(hash(name), "right")]
        return [place for place in sorted(alike.tolist()) if form(str(texts[place])) == name]

    return lambda cell: places(str.strip, cell) or places(key, cell)
