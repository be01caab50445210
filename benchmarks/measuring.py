"""Timing a whole process."""

import os
import shlex
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

TRAIN = [sys.executable, str(Path(__file__).parents[1] / "train.py")]
MALFIT = [sys.executable, "-m", "malfit"]


@dataclass(frozen=True)
class Cost:
    """Seconds, and peak megabytes: all that were resident, and on Linux those that were no mapped file."""

    seconds: float
    resident: float
    unmapped: float


def measure(command: list[str]) -> Cost:
    """Run a command with its output hidden."""
    start, peaks, done = time.perf_counter(), [0], threading.Event()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def watch() -> None:
        while not done.wait(0.05):
            with suppress(OSError, IndexError):
                peaks.append(int(Path(f"/proc/{process.pid}/status").read_text().split("RssAnon:")[1].split()[0]))

    threading.Thread(target=watch).start()
    _, status, usage = os.wait4(process.pid, 0)
    done.set()
    if status:
        sys.exit(f"Failed: {shlex.join(command)}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, max(peaks) * 1024 / 1e6)
