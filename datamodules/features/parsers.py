"""Parsing in worker processes, so that a file which crashes LIEF, hangs it or fills memory costs only itself."""

import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import msgspec
from pebble import ProcessExpired

from datamodules.features.inputs import Status, Unusable, read_sample
from datamodules.features.pe.records import Structure
from datamodules.runtime.memory import reuse_freed_memory
from datamodules.runtime.workers import close_pool, new_pool

# A file may take this much, and more by its size.
SECONDS, BYTES_A_SECOND = 20.0, 10e6
MEMORY, MEMORY_A_BYTE = 2**30, 6
_LARGEST_RECORD = 2**26

Sample = tuple[str, tuple[int, ...]]  # A path, with the size and state that `read_sample` gave.


class Parsed(msgspec.Struct, gc=False):
    """A status, and if it is `ok` what `pe.parse` gave."""

    status: Status
    structure: Structure | None = None
    spans: Sequence[tuple[int, int]] = ()


_decode = msgspec.msgpack.Decoder(Parsed).decode


class Parsers:
    """A pool that threads share. Its workers import LIEF while this process goes on."""

    def __init__(self, jobs: int) -> None:
        self._jobs, self._lock, self._closed = jobs, threading.Lock(), False
        self._pool = new_pool(jobs, _set_up)

    def start(self, samples: Sequence[Sample]) -> Future[list[bytes]]:
        """Begin on a few files, as one task: a task costs as much as parsing a small file."""
        with self._lock:
            if not self._pool.active and not self._closed:  # The system has killed a worker between two tasks.
                close_pool(self._pool)
                self._pool = new_pool(self._jobs, _set_up)
            seconds = SECONDS + sum(stamp[0] for _, stamp in samples) / BYTES_A_SECOND
            return self._pool.schedule(_parse_all, [samples], timeout=seconds)

    def finish(self, future: Future[list[bytes]], samples: Sequence[Sample], again: bool = True) -> list[Parsed]:
        """Wait for the results. If the task fails, each of its files is tried alone."""
        while not wait([future], 0.1).done:
            if self._closed:
                raise CancelledError
        try:
            return list(map(_decode, future.result()))
        except (TimeoutError, ProcessExpired, BrokenProcessPool) as error:
            late = isinstance(error, TimeoutError)
        if not again or (late and len(samples) == 1):
            return [Parsed(Status.TIMEOUT if late else Status.CRASHED)]
        alone = [(self.start([sample]), [sample]) for sample in samples]
        return [self.finish(*task, again=False)[0] for task in alone]

    def close(self) -> None:
        with self._lock:
            self._closed = True
            close_pool(self._pool)


def _set_up() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # What C++ prints as it aborts.
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would be a copy of the sample.
    reuse_freed_memory()
    import datamodules.features.pe.parsing  # noqa: F401


def _limit_memory(more: int) -> None:
    if sys.platform == "linux":
        import resource

        used = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (used + more if hard < 0 else min(hard, used + more), hard))


def _parse_all(samples: Sequence[Sample]) -> list[bytes]:
    _limit_memory(MEMORY + MEMORY_A_BYTE * max(stamp[0] for _, stamp in samples))
    return [_parse(*sample) for sample in samples]


def _parse(path: str, stamp: tuple[int, ...]) -> bytes:
    from datamodules.features.pe import parsing as pe

    try:
        content, now = read_sample(path)
        if now != stamp:
            raise Unusable
        parts = pe.parse(content)
        encoded = msgspec.msgpack.encode(Parsed(Status.OK, *parts) if parts else Parsed(Status.NOT_PE))
        if len(encoded) <= _LARGEST_RECORD:
            return encoded
        status = Status.OUT_OF_MEMORY
    except Unusable:
        status = Status.CHANGED
    except MemoryError:
        status = Status.OUT_OF_MEMORY
    except Exception:  # LIEF turns C++ errors into several kinds.
        status = Status.CRASHED
    return msgspec.msgpack.encode(Parsed(status))
