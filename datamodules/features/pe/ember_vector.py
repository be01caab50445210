"""EMBER records to vectors, value for value as in EMBER and BODMAS (Anderson and Roth, 2018)."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import astuple

from datamodules.features.pe.hashing import hashed
from datamodules.features.pe.records import Record

WIDTHS = {"ember_v1": 2351, "ember_v2": 2381}
NAMES = {width: name for name, width in WIDTHS.items()}
_STARTS = {"histogram": 0, "byteentropy": 256, "strings": 512, "general": 616, "header": 626, "section": 688}
_STARTS |= {"imports": 943, "exports": 2223, "datadirectories": 2351}
GROUPS = {name: slice(*ends) for name, ends in zip(_STARTS, pairwise([*_STARTS.values(), 2381]), strict=True)}
TEXT_GROUPS = ("imports", "exports")
ENTRY_NAME = slice(843, 893)
_DIRECTORIES = 15


def vectorize(records: Sequence[Record], width: int = WIDTHS["ember_v2"], patched: bool = False) -> np.ndarray:
    """Rows x `width` float32. Version 1 is the first 2,351 values of version 2.

    EMBER hashes the entry section's name letter by letter. Copies that were `patched` to run on newer
    scikit-learn hash it whole. An empty file has zeros where EMBER has NaN.
    """
    vectors, start = np.empty((len(records), WIDTHS["ember_v2"]), np.float32), 0
    for block in _blocks(records, patched) if records else ():
        vectors[:, start : (start := start + block.shape[1])] = block
    return vectors[:, :width]


def import_tokens(record: Record) -> list[str]:
    """`library:function` for each import, with the library in lower case."""
    libraries = ((library.lower() + ":", names) for library, names in record.imports.items())
    return [prefix + name for prefix, names in libraries for name in names]


def _blocks(records: Sequence[Record], patched: bool) -> Iterator[np.ndarray]:
    for counts in [r.histogram for r in records], [r.byteentropy for r in records]:
        block = _numbers(counts, 256, "q").astype(np.float32)
        yield block / np.maximum(block.sum(1, keepdims=True), 1)

    strings = [record.strings for record in records]
    yield (sizes := _numbers(((s.numstrings, s.avlength, s.printables) for s in strings), 3))
    yield _numbers((s.printabledist for s in strings), 96) / np.where(sizes[:, 2:] > 0, sizes[:, 2:], 1)
    yield _numbers(((s.entropy, s.paths, s.urls, s.registry, s.MZ) for s in strings), 5)
    yield _numbers(((*astuple(r.general), r.header.coff.timestamp) for r in records), 11)

    yield hashed([[r.header.coff.machine] for r in records], 10)
    yield hashed([r.header.coff.characteristics for r in records], 10)
    yield hashed([[r.header.optional.subsystem] for r in records], 10)
    yield hashed([r.header.optional.dll_characteristics for r in records], 10)
    yield hashed([[r.header.optional.magic] for r in records], 10)
    yield _numbers((astuple(r.header.optional)[3:] for r in records), 11)

    yield from _section_blocks(records, patched)
    yield hashed([list({library.lower() for library in r.imports}) for r in records], 256)
    yield hashed(list(map(import_tokens, records)), 1024)
    yield hashed([r.exports for r in records], 128)
    pairs = (
        [n for d in (r.datadirectories or [])[:_DIRECTORIES] for n in (d.size, d.virtual_address)] for r in records
    )
    yield _numbers((row + [0] * (2 * _DIRECTORIES - len(row)) for row in pairs), 2 * _DIRECTORIES)


def _section_blocks(records: Sequence[Record], patched: bool) -> Iterator[np.ndarray]:
    names = [[section.name for section in record.section.sections] for record in records]
    every = [section for record in records for section in record.section.sections]
    kinds = (
        (1, not s.size, not s.name, "MEM_READ" in s.props and "MEM_EXECUTE" in s.props, "MEM_WRITE" in s.props)
        for s in every
    )
    counts = np.zeros((len(records), 5))
    np.add.at(counts, np.repeat(np.arange(len(records)), list(map(len, names))), _numbers(kinds, 5))
    yield counts
    for weights in (s.size for s in every), (s.entropy for s in every), (s.vsize for s in every):
        yield hashed(names, 50, weights)
    tables = [record.section for record in records]
    yield hashed([[table.entry] if patched else table.entry for table in tables], 50)
    yield hashed([[p for s in table.sections if s.name == table.entry for p in s.props] for table in tables], 50)


def _numbers(rows: Iterable[Sequence[float]], width: int, code: str = "d") -> np.ndarray:
    """`struct` converts Python numbers three times as fast as NumPy does."""
    pack = struct.Struct(f"{width}{code}").pack
    return np.frombuffer(b"".join(pack(*row) for row in rows), code).reshape(-1, width)
