"""From files of any type to records and vectors. Threads read and scan, worker processes parse, and a store caches."""

import hashlib
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from datamodules.errors import InputError
from datamodules.features.extractor import Extractor
from datamodules.features.inputs import Outcome, Status, Unusable, as_text, read_sample
from datamodules.features.parsers import Parsers
from datamodules.features.store import Store
from datamodules.runtime.progress import progress
from datamodules.runtime.threads import core_count, in_order

_BATCH, _AHEAD = 256, 8
_GROUP_FILES, _GROUP_BYTES = 32, 2**22


class Extracted(NamedTuple):
    """One input. If it has no features, `sha256` is "" and `record` is None."""

    path: str
    status: Status
    sha256: str = ""
    record: Any = None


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
    def of(cls, inputs: Iterable[Extracted], extractor: Extractor) -> "Extraction":
        """The records are vectorised as they arrive, and are not kept."""
        paths, hashes, statuses = [], [], []

        def records() -> Iterator[Any]:
            for path, status, sha256, record in inputs:
                paths.append(as_text(path))
                hashes.append(sha256)
                statuses.append(status.value)
                if sha256:
                    yield record

        rows = extractor.vectorize(waiting := records())
        if list(waiting) or np.shape(rows) != (sum(map(bool, hashes)), extractor.width):
            raise InputError(f"{type(extractor).__name__}.vectorize must return a row of `width` for each record.")
        return cls(extractor.name, rows, np.array(paths, str), np.array(hashes, "U64"), np.array(statuses, str))


def extract_all(files: Sequence[str], extractor: Extractor, jobs: int | None, store: Path | None) -> Extraction:
    """The files' vectors, in order. `store` is a file in which records are looked up, and kept."""
    with closing(extracted(files, extractor, jobs, store)) as inputs:
        return Extraction.of(inputs, extractor)


def vectors(files: Sequence[str], extractor: Extractor, jobs: int | None, store: Path | None) -> Iterator[Extraction]:
    """As `extract_all`, a batch at a time."""
    with closing(extracted(files, extractor, jobs, store)) as inputs:
        yield from (Extraction.of(batch, extractor) for batch in batched(inputs))


def batched(items: Iterable[Any]) -> Iterator[Iterator[Any]]:
    """A few hundred at a time. Each batch must be used up before the next is taken."""
    rest = iter(items)
    return (chain([first], islice(rest, _BATCH - 1)) for first in rest)


def extracted(
    files: Sequence[str], extractor: Extractor, jobs: int | None, store: Path | None
) -> Generator[Extracted, None, None]:
    """As `extract_all`, each file's record. Closing it ends the workers."""
    jobs, cache, parsers = jobs or core_count(), None, None
    with ExitStack() as stack:
        if store and extractor.parses:
            cache = stack.enter_context(closing(Store(store, extractor.cache_key(), extractor.record_type)))
        threads = ThreadPoolExecutor(2 * jobs - 1)  # Some wait for a worker. One core is best not shared.
        stack.callback(threads.shutdown, cancel_futures=True)
        if extractor.parses:
            parsers = stack.enter_context(closing(Parsers(extractor, min(jobs, max(1, len(files))))))
        bar = stack.enter_context(progress(len(files), " files"))
        read = partial(_read, extractor, parsers, cache)
        for group in in_order(lambda paths: threads.submit(read, paths), _groups(files), _AHEAD * jobs):
            bar.update(len(group))
            yield from group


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


def _read(extractor: Extractor, parsers: Parsers | None, cache: Store | None, paths: list[str]) -> list[Extracted]:
    contents, stamps, scans, outcomes = {}, {}, {}, dict[str, Outcome[Any]]()
    for path in paths:
        try:
            contents[path], stamps[path] = read_sample(path)
        except Unusable as reason:
            outcomes[path] = Outcome(reason.args[0])
    hashes = {path: hashlib.sha256(content).hexdigest() for path, content in contents.items()}
    screened = {path: extractor.screen(content) for path, content in contents.items()}
    outcomes |= cache.get(hashes) if cache else {}
    new = [path for path in contents if path not in outcomes]
    to_parse = {path: stamps[path] for path in new if screened[path] in (Status.OK, Status.DISARMED)}
    wait_for_parsed = parsers.start(to_parse) if parsers and to_parse else dict
    for path in new:
        try:
            scans[path] = extractor.scan(contents[path])
        except Unusable as reason:
            outcomes[path] = Outcome(reason.args[0])
    parsed = wait_for_parsed()
    for path, scanned in scans.items():
        outcome = outcomes[path] = parsed.get(path) or Outcome(screened[path])
        if outcome.status != Status.CHANGED:
            outcome.record = extractor.combine(hashes[path], scanned, outcome.record)
        if cache and outcome.status in (Status.OK, extractor.wrong_type):  # The others may depend on the load.
            cache.put(hashes[path], outcome)

    def described(path: str) -> Extracted:
        status, record = outcomes[path].status, outcomes[path].record
        status = screened[path] if status == Status.OK else status
        return Extracted(path, status) if record is None else Extracted(path, status, hashes[path], record)

    return list(map(described, paths))
