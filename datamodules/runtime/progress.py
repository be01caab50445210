"""The progress bar of long work."""

import sys

from tqdm import tqdm


def progress(total: int | None, unit: str, **options: int) -> tqdm:
    """A bar that is redrawn only now and then when it goes to a log."""
    return tqdm(total=total, unit=unit, mininterval=0.2 if sys.stderr.isatty() else 20, **options)
