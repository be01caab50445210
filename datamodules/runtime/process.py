"""What `train.py` and the `malfit` command do to their own process."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def as_program() -> Iterator[None]:
    """Let clean-ups run at SIGTERM, end quietly at Ctrl-C, and collect garbage seldom.

    Imports make up to a million objects that live to the end. Collecting at Python's usual pace, and again at exit,
    would walk them for over a second.
    """
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        gc.freeze()
