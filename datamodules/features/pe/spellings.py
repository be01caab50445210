"""LIEF 0.9.0's names for header values. EMBER hashes the names, and later versions spell some differently."""

from collections.abc import Mapping
from functools import lru_cache

UNNAMED = "???"  # Also for ARM64, which that version's Python binding lacks.


def _named(text: str) -> dict[int, str]:
    return {int(value, 16): name for name, value in (pair.split("=") for pair in text.split())}


MACHINES = _named(
    """UNKNOWN=0 I386=14c R4000=166 WCEMIPSV2=169 SH3=1a2 SH3DSP=1a3 SH4=1a6 SH5=1a8 ARM=1c0 THUMB=1c2 ARMNT=1c4
    AM33=1d3 POWERPC=1f0 POWERPCFP=1f1 IA64=200 MIPS16=266 MIPSFPU=366 MIPSFPU16=466 EBC=ebc AMD64=8664 M32R=9041"""
)
MAGICS = _named("PE32=10b PE32_PLUS=20b")
SUBSYSTEMS = _named(
    """UNKNOWN=0 NATIVE=1 WINDOWS_GUI=2 WINDOWS_CUI=3 OS2_CUI=5 POSIX_CUI=7 NATIVE_WINDOWS=8 WINDOWS_CE_GUI=9
    EFI_APPLICATION=a EFI_BOOT_SERVICE_DRIVER=b EFI_RUNTIME_DRIVER=c EFI_ROM=d XBOX=e WINDOWS_BOOT_APPLICATION=10"""
)
FILE_FLAGS = _named(
    """RELOCS_STRIPPED=1 EXECUTABLE_IMAGE=2 LINE_NUMS_STRIPPED=4 LOCAL_SYMS_STRIPPED=8 AGGRESSIVE_WS_TRIM=10
    LARGE_ADDRESS_AWARE=20 BYTES_REVERSED_LO=80 CHARA_32BIT_MACHINE=100 DEBUG_STRIPPED=200 REMOVABLE_RUN_FROM_SWAP=400
    NET_RUN_FROM_SWAP=800 SYSTEM=1000 DLL=2000 UP_SYSTEM_ONLY=4000 BYTES_REVERSED_HI=8000"""
)
DLL_FLAGS = _named(
    """HIGH_ENTROPY_VA=20 DYNAMIC_BASE=40 FORCE_INTEGRITY=80 NX_COMPAT=100 NO_ISOLATION=200 NO_SEH=400 NO_BIND=800
    APPCONTAINER=1000 WDM_DRIVER=2000 GUARD_CF=4000 TERMINAL_SERVER_AWARE=8000"""
)
SECTION_FLAGS = (
    _named(
        """TYPE_NO_PAD=8 CNT_CODE=20 CNT_INITIALIZED_DATA=40 CNT_UNINITIALIZED_DATA=80 LNK_OTHER=100 LNK_INFO=200
        LNK_REMOVE=800 LNK_COMDAT=1000 GPREL=8000 MEM_PURGEABLE=20000 MEM_LOCKED=40000 MEM_PRELOAD=80000"""
    )
    | {k << 20: f"ALIGN_{2 ** (k - 1)}BYTES" for k in range(1, 15)}
    | _named(
        """LNK_NRELOC_OVFL=1000000 MEM_DISCARDABLE=2000000 MEM_NOT_CACHED=4000000 MEM_NOT_PAGED=8000000
        MEM_SHARED=10000000 MEM_EXECUTE=20000000 MEM_READ=40000000 MEM_WRITE=80000000"""
    )
)
DIRECTORIES = (
    *("EXPORT_TABLE", "IMPORT_TABLE", "RESOURCE_TABLE", "EXCEPTION_TABLE", "CERTIFICATE_TABLE"),
    *("BASE_RELOCATION_TABLE", "DEBUG", "ARCHITECTURE", "GLOBAL_PTR", "TLS_TABLE"),
    *("LOAD_CONFIG_TABLE", "BOUND_IMPORT", "IAT", "DELAY_IMPORT_DESCRIPTOR", "CLR_RUNTIME_HEADER"),
)


@lru_cache(256)
def section_flags(value: int) -> list[str]:
    """`flag_names` for a section. Few values occur, so the lists are shared."""
    return flag_names(value, SECTION_FLAGS)


def flag_names(value: int, names: Mapping[int, str]) -> list[str]:
    """The names that share any bit with `value`, so that one alignment gives several."""
    return [name for bits, name in names.items() if value & bits]
