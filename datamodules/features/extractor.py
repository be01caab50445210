"""What a file type provides to the pipeline of `extraction.py`."""

import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.features.inputs import Status


class Extractor:
    """Makes features of one file type. A subclass needs only `name`, `width` and `parse`.

    A file goes through `screen`, then `parse` and `scan` side by side, and `combine`. That gives its record, which is
    cached by content hash. `vectorize` turns records into rows.

    Attributes:
        name: Of the feature set. A saved model holds it, and refuses features of another name.
        width: The number of features.
        version: Count it up to extract cached files again. An edit to the class's own module does so by itself.
        parses: False skips `parse`, the worker processes and the cache.
        wrong_type: The status of a file for which `parse` returns None.
        parsed_type, record_type: What msgspec decodes the results of `parse` and `combine` as.
    """

    name: str
    width: int
    version = 1
    parses = True
    wrong_type = Status.WRONG_TYPE
    parsed_type: Any = Any
    record_type: Any = Any

    def parse(self, content: bytes) -> Any:
        """A file's `width` numbers, or None if it is of another type. It runs in a worker, under limits.

        With your own `vectorize`, it may return any numbers, text, lists and dicts.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method parse(self, content).")

    def vectorize(self, records: Iterable[Any]) -> np.ndarray:
        """Rows x `width`. There may be no records, or more than fit in memory together."""
        return np.fromiter(map(self._row, records), np.dtype((np.float32, (self.width,))))

    def set_up_worker(self) -> None:
        """Import what `parse` needs, before the limits of time and memory apply."""

    def screen(self, content: bytes) -> Status:
        """The status that a glance gives. Only an `ok` or `disarmed` file is parsed."""
        return Status.OK

    def scan(self, content: bytes) -> Any:
        """Work on the bytes that cannot crash or hang. It runs in a thread, and may raise `Unusable`."""

    def combine(self, sha256: str, scanned: Any, parsed: Any) -> Any:
        """The file's record, or None if it gets no features. `parsed` is None where parsing failed or was skipped."""
        return parsed if self.parses else scanned

    def cache_key(self) -> str:
        """Differs whenever the records may differ."""
        module = Path(getattr(sys.modules.get(type(self).__module__), "__file__", None) or "")
        code = module.read_bytes() if module.is_file() else b""
        digest = hashlib.sha256(code + repr((type(self), vars(self))).encode()).hexdigest()
        return f"{self.name}/{self.version}/{digest[:16]}"

    def _row(self, record: Any) -> np.ndarray:
        is_row = isinstance(record, list) and len(record) == self.width and set(map(type, record)) <= {int, float, bool}
        if not is_row or not np.isfinite(row := np.array(record, np.float32)).all():
            raise InputError(
                f"{type(self).__name__}.parse must return width={self.width} finite numbers, not {record!r:.200}."
            )
        return row
