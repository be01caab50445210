"""What has been extracted, by content hash: a cache, and the journal from which an extraction resumes."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import msgpack

from datamodules.errors import InputError
from datamodules.features.inputs import Outcome


class Store:
    """Outcomes by SHA-256, in an SQLite table for each `key`. Threads share it.

    At most a second's work is lost with the process. It does not wait for the disk: all of it can be made again.
    """

    def __init__(self, file: Path, key: str, record_type: Any) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
        self._file, self._lock, self._saved_at = file, threading.Lock(), time.monotonic()
        self._table = '"' + key.replace('"', '""') + '"'
        self._decode = msgpack.Decoder(Outcome[record_type]).decode
        self._waiting: list[tuple[str, bytes]] = []
        with self._locked():
            self._database = sqlite3.connect(file, timeout=600, check_same_thread=False)
            self._database.executescript("PRAGMA page_size = 16384; PRAGMA synchronous = OFF")
            self._database.execute(f"CREATE TABLE IF NOT EXISTS {self._table} (sha256 TEXT PRIMARY KEY, value BLOB)")

    def get(self, hashes: Mapping[str, str]) -> dict[str, Outcome[Any]]:
        """Those that it has of a few files. Both mappings are by path."""
        query = f"SELECT sha256, value FROM {self._table} WHERE sha256 IN ({','.join('?' * len(hashes))})"
        with self._locked():
            values = dict(self._database.execute(query, list(hashes.values())))
        return {path: self._decode(values[sha256]) for path, sha256 in hashes.items() if sha256 in values}

    def put(self, sha256: str, outcome: Outcome[Any]) -> None:
        value = msgpack.encode(outcome)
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
            self._database.executemany(f"INSERT OR REPLACE INTO {self._table} VALUES (?, ?)", self._waiting)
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
