"""Windows executables. A file that does not parse still gets the features of its bytes, as in EMBER."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

import numpy as np
from msgspec.structs import astuple

from datamodules.features.extraction import batched
from datamodules.features.extractor import Extractor
from datamodules.features.inputs import Status
from datamodules.features.pe import ember_vector, morse_vector
from datamodules.features.pe.records import General, Record, Structure

MORSE = "morse_1024"
WIDTHS = ember_vector.WIDTHS | {f"{name}_patched": width for name, width in ember_vector.WIDTHS.items()} | {MORSE: 1024}
_PARSING = "datamodules.features.pe.parsing"  # Only the workers load LIEF.


class Ember(Extractor):
    """Any of EMBER's dialects. `rename` is done to the records before they are vectorised."""

    wrong_type = Status.NOT_PE
    parsed_type = tuple[Structure, list[tuple[int, int]]]
    record_type: Any = Record

    def __init__(self, name: str, rename: Callable[..., None] | None = None) -> None:
        self.name, self.width, self.rename = name, WIDTHS[name], rename

    def cache_key(self) -> str:
        return f"extracted_{self.version}"  # The dialects share their records, with each other and with malfit 0.2.

    def screen(self, content: bytes) -> Status:
        if content[:2] != b"MZ":
            return Status.NOT_PE if content else Status.EMPTY
        return Status.DISARMED if is_disarmed(content) else Status.OK

    def set_up_worker(self) -> None:
        import_module(_PARSING)

    def parse(self, content: bytes) -> Any:
        return import_module(_PARSING).parse(content)

    def scan(self, content: bytes) -> Any:
        from datamodules.features.pe import byte_counts, strings  # Late, so Numba loads while the workers load LIEF.

        cells = np.frombuffer(content, np.uint8)
        counts, edges = byte_counts.ByteCounts(cells), strings.find(cells)
        grids = [counts.by_relative_entropy(), strings.grid(cells, edges)] if self.name == MORSE else []
        return counts, strings.statistics(cells, edges), np.ravel(grids).tolist()

    def combine(self, sha256: str, scanned: Any, parsed: Any) -> Any:
        counts, strings, _ = scanned
        structure, spans = parsed or (Structure(General(len(counts.content))), ())
        for section, entropy in zip(structure.section.sections, counts.entropies(spans), strict=True):
            section.entropy = entropy
        return Record(sha256, counts.histogram(), counts.by_entropy().ravel().tolist(), strings, *astuple(structure))

    def vectorize(self, records: Iterable[Any]) -> np.ndarray:
        return np.concatenate([np.empty((0, self.width), np.float32), *map(self._vectors, batched(records))])

    def _vectors(self, batch: Iterable[Any]) -> np.ndarray:
        return ember_vector.vectorize(self._renamed(batch), self.width, self.name.endswith("_patched"))

    def _renamed(self, batch: Iterable[Record]) -> list[Record]:
        records = list(batch)
        if self.rename:
            self.rename(records)
        return records


class Morse(Ember):
    """MORSE's 1,024 values. Its record is EMBER's, with two grids of counts."""

    name, record_type = MORSE, tuple[Record, list[int]]

    def cache_key(self) -> str:
        return f"{MORSE}/{self.version}"

    def combine(self, sha256: str, scanned: Any, parsed: Any) -> Any:
        return super().combine(sha256, scanned, parsed), scanned[-1]

    def _vectors(self, batch: Iterable[Any]) -> np.ndarray:
        records, grids = zip(*batch, strict=True)
        return morse_vector.vectorize(self._renamed(records), grids)


def is_disarmed(content: bytes) -> bool:
    """Whether it is an executable whose machine and subsystem are zero, as collections ship malware."""
    start = int.from_bytes(content[60:64], "little")
    header = content[start : start + 94]
    return content[:2] == b"MZ" and header[:6] == b"PE\0\0\0\0" and header[92:] == b"\0\0"
