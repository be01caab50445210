"""Parsing in worker processes, so that a file which crashes LIEF, hangs it or fills memory costs only itself."""

import os
import sys
import threading
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import msgspec
from pebble import ProcessExpired

from datamodules.features.inputs import Status, Unusable, read_sample
from datamodules.features.records import Structure
from datamodules.workers import close_pool, new_pool

# A file may take this much, and more by its size.
SECONDS, BYTES_A_SECOND = 20.0, 10e6
MEMORY, MEMORY_A_BYTE = 2**30, 6
_LARGEST_RECORD = 2**26

Parsed = tuple[Status, Structure | None]


class Parsers:
    """A pool that threads share. Its workers import LIEF while this process goes on."""

    def __init__(self, jobs: int) -> None:
        self._jobs, self._lock = jobs, threading.Lock()
        self._pool = new_pool(jobs, _set_up)

    def start(self, path: str, stamp: tuple[int, ...]) -> Future[Parsed]:
        """Begin on a file whose size and state `read_sample` gave as `stamp`."""
        with self._lock:
            if not self._pool.active:  # The system has killed a worker between two files.
                close_pool(self._pool)
                self._pool = new_pool(self._jobs, _set_up)
            return self._pool.schedule(_parse, [path, stamp], timeout=SECONDS + stamp[0] / BYTES_A_SECOND)

    def finish(self, future: Future[Parsed], path: str, stamp: tuple[int, ...], retries: int = 1) -> Parsed:
        """Wait for the result."""
        try:
            return future.result()
        except TimeoutError:
            return Status.TIMEOUT, None
        except ProcessExpired:
            return Status.CRASHED, None
        except BrokenProcessPool:
            return self.finish(self.start(path, stamp), path, stamp, retries - 1) if retries else (Status.CRASHED, None)

    def close(self) -> None:
        close_pool(self._pool)


def _set_up() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # What C++ prints as it aborts.
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would be a copy of the sample.
    import datamodules.features.pe  # noqa: F401


def _limit_memory(more: int) -> None:
    if sys.platform == "linux":
        import resource

        used = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (used + more if hard < 0 else min(hard, used + more), hard))


def _parse(path: str, stamp: tuple[int, ...]) -> Parsed:
    from datamodules.features import pe

    _limit_memory(MEMORY + MEMORY_A_BYTE * stamp[0])
    try:
        content, now = read_sample(path)
        if now != stamp:
            return Status.CHANGED, None
        structure = pe.parse(content)
        if len(msgspec.msgpack.encode(structure)) > _LARGEST_RECORD:
            raise MemoryError
    except Unusable:
        return Status.CHANGED, None
    except MemoryError:
        return Status.OUT_OF_MEMORY, None
    except Exception:  # LIEF turns C++ errors into several kinds.
        return Status.CRASHED, None
    return (Status.OK, structure) if structure else (Status.NOT_PE, None)
