"""From files to records and vectors. Threads count the bytes, and worker processes parse."""

import hashlib
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import astuple

from datamodules.errors import check_choice
from datamodules.features import ember_vector, morse_vector
from datamodules.features.inputs import Status, Unusable, as_text, read_sample
from datamodules.features.parsers import Parsers
from datamodules.features.records import General, Record, Structure
from datamodules.features.store import Store
from datamodules.progress import progress
from datamodules.workers import core_count

MORSE = "morse_1024"
WIDTHS = ember_vector.WIDTHS | {f"{name}_patched": width for name, width in ember_vector.WIDTHS.items()} | {MORSE: 1024}
_BATCH, _AHEAD = 256, 64


class Content(msgspec.Struct, gc=False):
    """All that follows from a file's bytes."""

    status: Status
    record: Record | None = None
    grids: list[int] | None = None


@dataclass(frozen=True)
class Extraction:
    """Every input's `path`, `sha256` and `status`. `X` has a row for each one flagged in `read`."""

    features: str
    X: np.ndarray
    path: np.ndarray
    sha256: np.ndarray
    status: np.ndarray

    @property
    def read(self) -> np.ndarray:
        return np.asarray(self.sha256 != "")

    @classmethod
    def of(cls, batch: Sequence[tuple[str, Content]], features: str) -> "Extraction":
        records = [content.record for _, content in batch if content.record]
        if features == MORSE and records:
            vectors = morse_vector.vectorize(records, [content.grids or () for _, content in batch if content.record])
        else:
            vectors = ember_vector.vectorize(records, WIDTHS[features], features.endswith("_patched"))
        return cls(features, vectors, *described(batch))

    @classmethod
    def joining(cls, parts: Iterable["Extraction"], features: str) -> "Extraction":
        columns = zip(*((p.X, p.path, p.sha256, p.status) for p in [cls.of([], features), *parts]), strict=True)
        return cls(features, *map(np.concatenate, columns))


def described(batch: Sequence[tuple[str, Content]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Paths as text, hashes ("" for an input that was not read) and statuses."""
    return (
        np.array([as_text(path) for path, _ in batch], str),
        np.array([content.record.sha256 if content.record else "" for _, content in batch], "U64"),
        np.array([content.status.value for _, content in batch], str),
    )


def vectors(files: Sequence[str], features: str, jobs: int | None, store: Path | None) -> Iterator[Extraction]:
    """The files' vectors in order, a batch at a time."""
    check_choice("features", features, WIDTHS)
    with closing(contents(files, features == MORSE, jobs, store)) as batches:
        yield from (Extraction.of(batch, features) for batch in batches)


def contents(
    files: Sequence[str], grids: bool, jobs: int | None, store: Path | None
) -> Generator[list[tuple[str, Content]], None, None]:
    """Batches of the files in order. `store` is a file in which results are looked up, and kept."""
    jobs = jobs or core_count()
    with ExitStack() as stack:
        known = stack.enter_context(closing(Store(store))) if store else None
        threads = ThreadPoolExecutor(2 * jobs)  # Half of them wait for a worker.
        stack.callback(threads.shutdown, cancel_futures=True)
        reader = _Reader(stack.enter_context(closing(Parsers(min(jobs, max(1, len(files)))))), known, grids)
        bar = stack.enter_context(progress(len(files), " files"))
        waiting, running, batch = iter(files), deque[Future[Content]](), []
        for path in files:
            running.extend(threads.submit(reader.read, more) for more in islice(waiting, _AHEAD * jobs - len(running)))
            batch.append((path, running.popleft().result()))
            bar.update()
            if len(batch) == _BATCH or not running:
                yield batch
                batch = []


@dataclass(frozen=True)
class _Reader:
    parsers: Parsers
    store: Store | None
    grids: bool

    def read(self, path: str) -> Content:
        try:
            data, stamp = read_sample(path)
        except Unusable as reason:
            return Content(reason.args[0])
        sha256 = hashlib.sha256(data).hexdigest()
        if self.store and (stored := self.store.get(sha256)):
            content = msgspec.msgpack.decode(stored, type=Content)
            if content.grids or not self.grids:
                return content
        parsing = self.parsers.start(path, stamp) if data[:2] == b"MZ" else None
        from datamodules.features import byte_counts  # Late, so that Numba loads while the workers load LIEF.

        counts, grids = byte_counts.count(np.frombuffer(data, np.uint8), self.grids)
        status, structure, size = Status.NOT_PE if data else Status.EMPTY, None, len(data)
        del data
        if parsing:
            status, structure = self.parsers.finish(parsing, path, stamp)
        if status == Status.CHANGED:
            return Content(status)
        content = Content(status, Record(sha256, *counts, *astuple(structure or Structure(General(size)))), grids)
        if self.store and status in (Status.OK, Status.NOT_PE):  # The others may depend on the machine's load.
            self.store.put(sha256, msgspec.msgpack.encode(content))
        return content
