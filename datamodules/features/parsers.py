"""Parsing in worker processes, so that a file which crashes a parser, hangs it or fills memory costs only itself."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future, wait
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import msgpack
from pebble import ProcessExpired

from datamodules.features.extractor import Extractor
from datamodules.features.inputs import Outcome, Stamp, Status, Unusable, read_sample
from datamodules.runtime.memory import reuse_freed_memory
from datamodules.runtime.workers import close_pool, new_pool

log = logging.getLogger(__name__)

# A file may take this much, and more by its size.
SECONDS, BYTES_A_SECOND = 20.0, 10e6
MEMORY, MEMORY_A_BYTE = 2**30, 6
_LARGEST_RECORD = 2**26
_extractor: Extractor  # That of this worker process.
Outcomes = dict[str, Outcome[Any]]


class Parsers:
    """A pool that threads share. Its workers set themselves up while this process goes on."""

    def __init__(self, extractor: Extractor, jobs: int) -> None:
        self._lock, self._closed, self._warned = threading.Lock(), False, False
        self._decode = msgpack.Decoder(Outcome[extractor.parsed_type]).decode  # type: ignore[name-defined]
        self._new_pool = partial(new_pool, jobs, partial(_set_up, extractor))
        self._pool = self._new_pool()

    def start(self, stamps: Mapping[str, Stamp], again: bool = True) -> Callable[[], Outcomes]:
        """Begin on a few files as one task, which costs as much as parsing a small file. The result waits for it."""
        with self._lock:
            if not self._pool.active and not self._closed:  # The system has killed a worker between two tasks.
                close_pool(self._pool)
                self._pool = self._new_pool()
            seconds = SECONDS + sum(stamp[0] for stamp in stamps.values()) / BYTES_A_SECOND
            return partial(self._finish, self._pool.schedule(_parse_all, [stamps], timeout=seconds), stamps, again)

    def _finish(self, future: Future[list[bytes]], stamps: Mapping[str, Stamp], again: bool) -> Outcomes:
        """If the task fails, each of its files is tried `again`, alone."""
        while not wait([future], 0.1).done:
            if self._closed:
                raise CancelledError
        try:
            outcomes = dict(zip(stamps, map(self._decode, future.result()), strict=True))
        except (TimeoutError, ProcessExpired, BrokenProcessPool) as error:
            late = isinstance(error, TimeoutError)
            if not again or (late and len(stamps) == 1):
                return {path: Outcome(Status.TIMEOUT if late else Status.CRASHED) for path in stamps}
            alone = [self.start({path: stamp}, again=False) for path, stamp in stamps.items()]
            return {path: finish()[path] for path, finish in zip(stamps, alone, strict=True)}
        for path, outcome in outcomes.items():
            if outcome.error and not self._warned:
                self._warned = True
                log.warning("Parsing %r raised %s. Such files get the status `crashed`.", path, outcome.error)
        return outcomes

    def close(self) -> None:
        with self._lock:
            self._closed = True
            close_pool(self._pool)


def _set_up(extractor: Extractor) -> None:
    global _extractor
    _extractor = extractor
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # What C++ prints as it aborts.
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would be a copy of the sample.
    reuse_freed_memory()
    extractor.set_up_worker()


def _limit_memory(more: int) -> None:
    if sys.platform == "linux":
        import resource

        used = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (used + more if hard < 0 else min(hard, used + more), hard))


def _parse_all(stamps: Mapping[str, Stamp]) -> list[bytes]:
    _limit_memory(MEMORY + MEMORY_A_BYTE * max(stamp[0] for stamp in stamps.values()))
    return [_parse(*sample) for sample in stamps.items()]


def _parse(path: str, stamp: Stamp) -> bytes:
    try:
        content, now = read_sample(path)
        if now != stamp:
            raise Unusable
        parsed = _extractor.parse(content)
        outcome = Outcome(_extractor.wrong_type if parsed is None else Status.OK, parsed)
        if len(encoded := msgpack.encode(outcome, enc_hook=lambda array: array.tolist())) > _LARGEST_RECORD:
            raise MemoryError
        return encoded
    except Unusable:
        return msgpack.encode(Outcome(Status.CHANGED))
    except MemoryError:
        return msgpack.encode(Outcome(Status.OUT_OF_MEMORY))
    except Exception as error:
        return msgpack.encode(Outcome(Status.CRASHED, error=ascii(error)[:500]))
