"""From files to records and vectors. Threads count the bytes, and worker processes parse."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from msgspec.structs import astuple

from datamodules.errors import check_choice
from datamodules.features.inputs import Status, Unusable, as_text, is_disarmed, read_sample
from datamodules.features.parsers import Parsed, Parsers
from datamodules.features.pe import ember_vector, morse_vector
from datamodules.features.pe.records import General, Record, Strings, Structure
from datamodules.features.store import Store
from datamodules.runtime.progress import progress
from datamodules.runtime.threads import core_count

if TYPE_CHECKING:
    from datamodules.features.pe.byte_counts import ByteCounts

MORSE = "morse_1024"
WIDTHS = ember_vector.WIDTHS | {f"{name}_patched": width for name, width in ember_vector.WIDTHS.items()} | {MORSE: 1024}
_BATCH, _AHEAD = 256, 8
_GROUP_FILES, _GROUP_BYTES = 32, 2**22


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
    def of(
        cls, batch: Sequence[tuple[str, Content]], features: str, rename: Callable[..., None] | None = None
    ) -> "Extraction":
        records = [content.record for _, content in batch if content.record]
        if rename:
            rename(records)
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


def vectors(
    files: Sequence[str], features: str, jobs: int | None, store: Path | None, rename: Callable[..., None] | None = None
) -> Iterator[Extraction]:
    """The files' vectors in order, a batch at a time. `rename` is first done to their records."""
    check_choice("features", features, WIDTHS)
    with closing(contents(files, features == MORSE, jobs, store)) as batches:
        yield from (Extraction.of(batch, features, rename) for batch in batches)


def contents(
    files: Sequence[str], grids: bool, jobs: int | None, store: Path | None
) -> Generator[list[tuple[str, Content]], None, None]:
    """Batches of the files in order. `store` is a file in which results are looked up, and kept."""
    jobs = jobs or core_count()
    with ExitStack() as stack:
        known = stack.enter_context(closing(Store(store))) if store else None
        threads = ThreadPoolExecutor(2 * jobs - 1)  # Some wait for a worker. One core is best not shared.
        stack.callback(threads.shutdown, cancel_futures=True)
        reader = _Reader(stack.enter_context(closing(Parsers(min(jobs, max(1, len(files)))))), known, grids)
        bar = stack.enter_context(progress(len(files), " files"))
        waiting, running = _groups(files), deque[tuple[list[str], Future[list[Content]]]]()
        batch: list[tuple[str, Content]] = []
        while True:
            running.extend(
                (own, threads.submit(reader.read, own)) for own in islice(waiting, _AHEAD * jobs - len(running))
            )
            if batch and (len(batch) >= _BATCH or not running):
                yield batch
                batch = []
            if not running:
                return
            group, future = running.popleft()
            batch += zip(group, future.result(), strict=True)
            bar.update(len(group))


def _groups(files: Sequence[str]) -> Iterator[list[str]]:
    """A few small files at a time, or one large."""
    group, size = [], 0
    for path in files:
        with suppress(OSError):
            size += os.stat(path).st_size  # noqa: PTH116
        group.append(path)
        if len(group) == _GROUP_FILES or size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    yield from filter(None, [group])


@dataclass(frozen=True)
class _Reader:
    parsers: Parsers
    store: Store | None
    grids: bool

    def read(self, paths: Sequence[str]) -> list[Content]:
        found, new = {}, {}
        for path in paths:
            try:
                data, stamp = read_sample(path)
                new[path] = data, hashlib.sha256(data).hexdigest(), stamp
            except Unusable as reason:
                found[path] = Content(reason.args[0])
        disarmed = [path for path, (data, _, _) in new.items() if is_disarmed(data)]
        stored = self._stored([sha256 for _, sha256, _ in new.values()])
        found |= {path: stored[new.pop(path)[1]] for path in list(new) if new[path][1] in stored}
        samples = [(path, stamp) for path, (data, _, stamp) in new.items() if data[:2] == b"MZ"]
        parsing = samples and self.parsers.start(samples)
        counted = {path: self._count(data) for path, (data, _, _) in new.items()}
        parsed = dict(zip(dict(samples), self.parsers.finish(parsing, samples), strict=True)) if parsing else {}
        for path, (data, sha256, _) in new.items():
            result = parsed.get(path, Parsed(Status.NOT_PE if data else Status.EMPTY))
            found[path] = content = _joined(sha256, result, *counted[path])
            if self.store and content.status in (Status.OK, Status.NOT_PE):  # The others may depend on the load.
                self.store.put(sha256, msgspec.msgpack.encode(content))
        for path in disarmed:  # The store says `ok`, so that every version of malfit can share it.
            if found[path].status == Status.OK:
                found[path] = msgspec.structs.replace(found[path], status=Status.DISARMED)
        return [found[path] for path in paths]

    def _stored(self, hashes: Sequence[str]) -> dict[str, Content]:
        values = self.store.get(hashes) if self.store else {}
        stored = {sha256: msgspec.msgpack.decode(value, type=Content) for sha256, value in values.items()}
        return {sha256: content for sha256, content in stored.items() if content.grids or not self.grids}

    def _count(self, data: bytes) -> tuple["ByteCounts", Strings, list[int] | None]:
        from datamodules.features.pe import (
            byte_counts,
            strings,
        )  # Late, so that Numba loads while the workers load LIEF.

        content = np.frombuffer(data, np.uint8)
        counts, edges = byte_counts.ByteCounts(content), strings.find(content)
        grids = np.ravel([counts.by_relative_entropy(), strings.grid(content, edges)]).tolist() if self.grids else None
        return counts, strings.statistics(content, edges), grids


def _joined(sha256: str, parsed: Parsed, counts: "ByteCounts", strings: Strings, grids: list[int] | None) -> Content:
    if parsed.status == Status.CHANGED:
        return Content(parsed.status)
    structure = parsed.structure or Structure(General(len(counts.content)))
    for section, entropy in zip(structure.section.sections, counts.entropies(parsed.spans), strict=True):
        section.entropy = entropy
    record = Record(sha256, counts.histogram(), counts.by_entropy().ravel().tolist(), strings, *astuple(structure))
    return Content(parsed.status, record, grids)
