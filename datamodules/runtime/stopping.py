"""Turning Ctrl-C and SIGTERM into a request to stop in good order."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any


class StopRequest:
    """Remembers the first signal. A later Ctrl-C exits at once.

    Args:
        file: Where a sweep's main process leaves the signal's number for its workers.
        unit: What is finished before stopping.
    """

    def __init__(self, file: Path | None = None, unit: str = "epoch") -> None:
        self.file, self.unit, self._number = file, unit, 0
        self._handlers: dict[signal.Signals, Any] = {}

    @property
    def number(self) -> int:
        """The signal that asked to stop, or 0."""
        return self._number or (int(self.file.read_text() or 0) if self.file and self.file.exists() else 0)

    def listen(self, pass_on: bool = False) -> None:
        """Take over both signals. With `pass_on`, write the first to `file`."""
        self._pass_on = pass_on
        self._handlers = {number: signal.signal(number, self._on_signal) for number in (signal.SIGINT, signal.SIGTERM)}

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Take over both signals for the block."""
        self.listen()
        try:
            yield
        finally:
            self.release()

    def reclaim(self) -> None:
        """Take SIGTERM back from a Trainer, which would stop in mid-step. It restores the handler when it ends."""
        signal.signal(signal.SIGTERM, self._on_signal)

    def release(self) -> None:
        """Give the signals back to their earlier handlers."""
        while self._handlers:
            signal.signal(*self._handlers.popitem())

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        # `make`, `timeout` and torchrun pass a signal on, so one request can arrive twice at once.
        if not self._number:
            self._number, self._since = number, time.monotonic()
            if self.file and self._pass_on:
                self.file.write_text(str(number))
            os.write(
                2, f"\nSaving a checkpoint at the end of this {self.unit}. Ctrl-C stops at once, without it.\n".encode()
            )
        elif number == signal.SIGINT and time.monotonic() > self._since + 1:
            raise SystemExit(128 + number)
