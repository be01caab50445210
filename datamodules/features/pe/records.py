"""An EMBER record: one line of its JSONL files. The defaults are those of a file that does not parse."""

from typing import Annotated

from msgspec import Meta, Struct, field

Counts = Annotated[list[int], Meta(min_length=256, max_length=256)]


class Strings(Struct, gc=False):
    numstrings: int
    avlength: float
    printabledist: Annotated[list[int | float], Meta(min_length=96, max_length=96)]
    printables: int
    entropy: float
    paths: int
    urls: int
    registry: int
    MZ: int


class General(Struct, gc=False):
    """In the order of the vector."""

    size: int
    vsize: int = 0
    has_debug: int = 0
    exports: int = 0
    imports: int = 0
    has_relocations: int = 0
    has_resources: int = 0
    has_signature: int = 0
    has_tls: int = 0
    symbols: int = 0


class Coff(Struct, gc=False):
    timestamp: int = 0
    machine: str = ""
    characteristics: list[str] = field(default_factory=list)


class OptionalHeader(Struct, gc=False):
    """The numbers are in the order of the vector."""

    subsystem: str = ""
    dll_characteristics: list[str] = field(default_factory=list)
    magic: str = ""
    major_image_version: int = 0
    minor_image_version: int = 0
    major_linker_version: int = 0
    minor_linker_version: int = 0
    major_operating_system_version: int = 0
    minor_operating_system_version: int = 0
    major_subsystem_version: int = 0
    minor_subsystem_version: int = 0
    sizeof_code: int = 0
    sizeof_headers: int = 0
    sizeof_heap_commit: int = 0


class Header(Struct, gc=False):
    coff: Coff = field(default_factory=Coff)
    optional: OptionalHeader = field(default_factory=OptionalHeader)


class Section(Struct, gc=False):
    name: str
    size: int
    entropy: float
    vsize: int
    props: list[str]


class Sections(Struct, gc=False):
    entry: str = ""
    sections: list[Section] = field(default_factory=list)


class Directory(Struct, gc=False):
    name: str
    size: int
    virtual_address: int


class Structure(Struct, gc=False):
    """The fields of a `Record` that come from parsing, in its order."""

    general: General
    header: Header = field(default_factory=Header)
    section: Sections = field(default_factory=Sections)
    imports: dict[str, list[str]] = field(default_factory=dict)
    exports: list[str] = field(default_factory=list)
    datadirectories: list[Directory] = field(default_factory=list)


class Record(Struct, gc=False, omit_defaults=True):
    """Version 1 has no `datadirectories`. `label` is 0 for benign, 1 for malware and -1 for unknown."""

    sha256: str
    histogram: Counts
    byteentropy: Counts
    strings: Strings
    general: General
    header: Header
    section: Sections
    imports: dict[str, list[str]]
    exports: list[str]
    datadirectories: list[Directory] | None = None
    label: Annotated[int, Meta(ge=-1, le=1)] | None = None
    appeared: str | None = None
    avclass: str | None = None
