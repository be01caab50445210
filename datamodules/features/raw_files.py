"""Files as rows of raw input."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from datamodules.features.inputs import Status, Unusable, is_disarmed, read_sample
from datamodules.raw import raw_matrix
from datamodules.runtime.threads import core_count

_AT_ONCE = 64


def read_raw(
    files: Sequence[str], width: int, decode: Callable[[bytes], bytes] = bytes
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row for each file that can be read; and for every file its SHA-256, or else "", and its status."""
    hashes, statuses = [], []

    def one(path: str) -> tuple[bytes, str, Status]:
        try:
            content, _ = read_sample(path)
            status = Status.DISARMED if is_disarmed(content) else Status.OK if content else Status.EMPTY
            return decode(content)[:width], hashlib.sha256(content).hexdigest(), status
        except Unusable as reason:
            return b"", "", reason.args[0]

    def contents(threads: ThreadPoolExecutor) -> Iterator[bytes]:
        for start in range(0, len(files), _AT_ONCE):
            for content, sha256, status in threads.map(one, files[start : start + _AT_ONCE]):
                hashes.append(sha256)
                statuses.append(status.value)
                yield from [content] * bool(sha256)

    with ThreadPoolExecutor(core_count()) as threads:
        return raw_matrix(contents(threads), width), np.array(hashes, "U64"), np.array(statuses, str)
