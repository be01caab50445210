"""What `train.py` and the `malfit` command do to their own process."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from typing import Any, cast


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


class WithoutPandas:
    """Arrow and LightGBM import pandas if it is installed, which doubles a short command's time. None uses it."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, cast(Any, self)) if name == "pandas" else None

    def create_module(self, spec: ModuleSpec) -> None:
        raise ModuleNotFoundError("The malfit command does not load pandas.", name=spec.name)

    exec_module = create_module
