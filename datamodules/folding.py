"""When two names count as one."""

import unicodedata


def folded(name: str) -> str:
    """Without letter case, outer spaces and Unicode's alternative spellings."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def class_key(name: str) -> str:
    """Folded, and whatever the spaces between its words."""
    return " ".join(folded(name).split())


def id_key(name: str) -> str:
    """For a hash or a path, as any system spells it."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").casefold()
