"""What has been extracted, by content hash: a cache, and the journal from which an extraction resumes."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from datamodules.errors import InputError

_TABLE = "extracted_1"  # Count up whenever extraction gives other values.


class Store:
    """Bytes by SHA-256, in SQLite. Threads share it, and at most a second's work is lost with the process.

    It does not wait for the disk: all that it holds can be made again.
    """

    def __init__(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
        self._file, self._lock, self._saved_at = file, threading.Lock(), time.monotonic()
        self._waiting: list[tuple[str, bytes]] = []
        with self._locked():
            self._database = sqlite3.connect(file, timeout=600, check_same_thread=False)
            self._database.executescript("PRAGMA page_size = 16384; PRAGMA synchronous = OFF")
            self._database.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (sha256 TEXT PRIMARY KEY, value BLOB)")

    def get(self, hashes: Sequence[str]) -> dict[str, bytes]:
        """Those of a few hashes that it has."""
        query = f"SELECT sha256, value FROM {_TABLE} WHERE sha256 IN ({','.join('?' * len(hashes))})"
        with self._locked():
            return dict(self._database.execute(query, hashes))

    def put(self, sha256: str, value: bytes) -> None:
        with self._locked():
            self._waiting.append((sha256, value))
            if time.monotonic() > self._saved_at + 1:
                self._save()

    def close(self) -> None:
        with self._locked():
            self._save()
            self._database.close()

    def _save(self) -> None:
        with self._database:
            self._database.executemany(f"INSERT OR REPLACE INTO {_TABLE} VALUES (?, ?)", self._waiting)
        self._waiting, self._saved_at = [], time.monotonic()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise InputError(
                f"{self._file} cannot be used: {error}. It only saves time, and can be deleted."
            ) from error
