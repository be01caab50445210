"""A Windows executable's structure as LIEF 0.9.0 reported it, read with a current LIEF. Run it in a worker."""

import io
import struct
from collections.abc import Sequence
from itertools import chain
from typing import Any

import lief

from datamodules.features.pe import spellings
from datamodules.features.pe.records import (
    Coff,
    Directory,
    General,
    Header,
    OptionalHeader,
    Section,
    Sections,
    Structure,
)
from datamodules.features.pe.spellings import UNNAMED, flag_names

_LONGEST_NAME = 10_000
_RESOURCES, _CERTIFICATE, _RELOCATIONS, _DEBUG, _TLS = 2, 4, 5, 6, 9
_COFF = struct.Struct("<4xH2xI8xHH")  # From the PE signature: machine, timestamp, the next header's size, flags.
_OPTIONAL = struct.Struct("<HBBI32x6H8xI4xHH")  # From the magic to the DLL flags, which both widths share.

lief.logging.disable()
lief.disable_leak_warning()
_LEAN = lief.PE.ParserConfig()
_LEAN.parse_exports = _LEAN.parse_signature = _LEAN.parse_rsrc = _LEAN.parse_reloc = _LEAN.parse_exceptions = False


def parse(content: bytes) -> tuple[Structure, list[tuple[int, int]]] | None:
    """The structure, and the start and length of the bytes whose entropy each section still needs. None if it is no PE.

    Header values are read as integers: LIEF's enums lose those that they do not name.
    """
    start = int.from_bytes(content[60:64], "little")
    optional = start + _COFF.size
    wide = content[optional : optional + 2] == b"\x0b\x02"
    table = optional + (112 if wide else 96)
    if content[:2] != b"MZ" or len(content) < table:
        return None
    places = list(struct.iter_unpack("<II", content[table : table + 120].ljust(120, b"\0")))
    machine, timestamp, optional_size, flags = _COFF.unpack_from(content, start)
    if (binary := _lean_parse(content, table, optional + optional_size)) is None:
        return None

    magic, *linker, code, os0, os1, image0, image1, sub0, sub1, headers, subsystem, dll = _OPTIONAL.unpack_from(
        content, optional
    )
    header = Header(
        Coff(timestamp, spellings.MACHINES.get(machine, UNNAMED), flag_names(flags, spellings.FILE_FLAGS)),
        OptionalHeader(
            spellings.SUBSYSTEMS.get(subsystem, UNNAMED),
            flag_names(dll, spellings.DLL_FLAGS),
            spellings.MAGICS.get(magic, UNNAMED),
            *(image0, image1, linker[0], linker[1], os0, os1, sub0, sub1),
            *(code, headers, binary.optional_header.sizeof_heap_commit),
        ),
    )
    imports, exports = _imports(binary), _exports(binary, content, *places[0])
    by_ordinal = any("ordinal" in "".join(names) for names in imports.values())
    general = General(
        size=len(content),
        vsize=binary.virtual_size,
        exports=len(exports),
        # An ordinal counts only if LIEF's tables have a name for it.
        imports=len(binary.imported_functions) if by_ordinal else sum(map(len, imports.values())),
        symbols=len(binary.symbols),
        **_presence(binary, content, places, wide),
    )
    directories = [Directory(name, size, at) for name, (at, size) in zip(spellings.DIRECTORIES, places, strict=True)]
    structure = Structure(general, header, _sections(binary), imports, exports, directories)
    return structure, [
        (s.pointerto_raw_data, min(s.virtual_size or s.sizeof_raw_data, s.sizeof_raw_data)) for s in binary.sections
    ]


def _lean_parse(content: bytes, table: int, section_table: int) -> Any:
    """LIEF sees a copy that declares 16 directories, as 0.9.0 assumed, all empty after the imports.

    That also keeps delay imports out of the count. It is given a stream: it may take short `bytes` for a path.
    """
    copy = io.BytesIO(content)
    copy.seek(table - 4)
    copy.write(struct.pack("<I", 16))
    copy.seek(table + 16)
    copy.write(bytes(max(0, min(table + 128, section_table, len(content)) - table - 16)))
    copy.seek(0)
    return lief.PE.parse(copy, _LEAN)


def _text(name: str | bytes) -> str:
    return (name.encode() if isinstance(name, str) else name).decode("ascii", "backslashreplace")[:_LONGEST_NAME]


def _imports(binary: Any) -> dict[str, list[str]]:
    """LIEF gives only names that are short and printable."""
    imports: dict[str, list[str]] = {}
    for library in binary.imports:
        names = [entry.name or f"ordinal{entry.ordinal}" for entry in library.entries]
        imports.setdefault(_text(library.name), []).extend(
            names if set(map(type, names)) <= {str} else map(_text, names)
        )
    return imports


def _exports(binary: Any, content: bytes, address: int, size: int) -> list[str]:
    """The targets of forwarded exports, and then the name table. LIEF now gives one entry for each address."""

    def table(at: int, count: int) -> Sequence[int]:
        offset = binary.rva_to_offset(at)
        return struct.unpack_from(f"<{count}I", content, offset) if offset + 4 * count <= len(content) else ()

    if not address or not (header := table(address, 10)):
        return []
    targets = [at for at in table(header[7], header[5]) if address <= at < address + size]
    starts = map(binary.rva_to_offset, chain(targets, table(header[8], header[6])))
    # A name with no end in sight is left out.
    names = b"\0".join([content[at:end] for at in starts if (end := content.find(0, at, at + _LONGEST_NAME + 1)) > at])
    return names.decode("ascii", "backslashreplace").split("\0") if names else []


def _sections(binary: Any) -> Sections:
    """The entry point's address is looked up as a file offset, which mostly fails: then it is the first that runs."""
    parsed = list(binary.sections)
    sections = [
        Section(
            _text(section.fullname.split(b"\0")[0]),
            section.sizeof_raw_data,
            0.0,
            section.virtual_size,
            spellings.section_flags(section.characteristics),
        )
        for section in parsed
    ]
    entry = binary.entrypoint
    entries = [section.name for section, raw in zip(sections, parsed, strict=True) if _holds(raw, entry)]
    entries += [section.name for section in sections if "MEM_EXECUTE" in section.props]
    return Sections(entries[0] if entries else "", sections)


def _holds(section: Any, offset: int) -> bool:
    return bool(0 <= offset - section.pointerto_raw_data < section.sizeof_raw_data)


def _presence(binary: Any, content: bytes, places: list[tuple[int, int]], wide: bool) -> dict[str, int]:
    """The `has_*` values. 0.9.0 set each once it had found the directory in a section and read so much of it."""

    def located(directory: int, needed: int) -> int | None:
        if not (address := places[directory][0]):
            return None
        offset = binary.rva_to_offset(address)
        inside = any(_holds(section, offset) for section in binary.sections)
        return offset if inside and (not needed or offset + needed <= len(content)) else None

    relocations, (signature, size) = located(_RELOCATIONS, 8), places[_CERTIFICATE]
    flags = {
        "has_debug": located(_DEBUG, 0) is not None,
        "has_resources": located(_RESOURCES, 16) is not None,
        "has_tls": located(_TLS, 40 if wide else 24) is not None,
        "has_signature": signature and size and signature + size <= len(content),
        "has_relocations": relocations is not None
        and _relocations_end(content, relocations, places[_RELOCATIONS][1], binary.optional_header.sizeof_image),
    }
    return {name: int(bool(value)) for name, value in flags.items()}


def _relocations_end(content: bytes, offset: int, size: int, image_size: int) -> bool:
    """0.9.0 gave up on a block of impossible size, and on a table that ends the file: it read one header too many."""
    end = offset + size
    while offset + 8 <= len(content):
        page, block = struct.unpack_from("<II", content, offset)
        if offset >= end or not page:
            return True
        if not 8 <= block <= image_size:
            return False
        offset += block
    return offset > len(content)
