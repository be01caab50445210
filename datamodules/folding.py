"""When two names count as one."""

import unicodedata


def folded(name: str) -> str:
    """Without letter case, outer spaces and Unicode's alternative spellings."""
    return unicodedata.normalize("NFKC", name).strip().casefold()
