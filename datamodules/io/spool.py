"""Writing an `.npz` whose rows arrive in batches, in memory that does not grow with them."""

import io
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from zlib_ng import zlib_ng

from datamodules.files import atomic

_CRC_PLACE = 14  # In a zip member's header.


def write_npz(path: Path, batches: Iterable[Mapping[str, np.ndarray]], **whole: np.ndarray) -> int:
    """Write each key's batches end to end, uncompressed and atomically, and return the number of rows.

    The first key must keep its type, and goes straight into the archive. The others wait in nameless files.
    """
    later = iter(batches)
    first = next(later)
    main, *others = empty = {key: array[:0] for key, array in first.items()}
    sizes = []
    with atomic(path) as draft, draft.open("wb") as file, zipfile.ZipFile(file, "w") as archive, ExitStack() as stack:
        spools = {key: stack.enter_context(TemporaryFile(dir=draft.parent)) for key in others}
        with archive.open(f"{main}.npy", "w", force_zip64=True) as member:
            start = file.tell()
            member.write(_header(empty[main], 0))
            for batch in chain([first], later):
                member.write(np.ascontiguousarray(batch[main]).ravel().data)
                sizes.append(len(batch[main]))
                for key in others:
                    np.lib.format.write_array(spools[key], batch[key], allow_pickle=False)
                    empty[key] = np.concatenate([empty[key], batch[key][:0]])
        _replace_header(file, archive.infolist()[0], start, _header(empty[main], 0), _header(empty[main], sum(sizes)))
        for key, spool in spools.items():
            spool.seek(0)
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                member.write(_header(empty[key], sum(sizes)))
                for _ in sizes:
                    member.write(np.lib.format.read_array(spool).astype(empty[key].dtype).tobytes())
        for key, array in whole.items():
            with archive.open(f"{key}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return sum(sizes)


def _header(like: np.ndarray, rows: int) -> bytes:
    """NumPy pads it so that its length does not depend on the number of rows."""
    layout = {"descr": like.dtype.str, "fortran_order": False, "shape": (rows, *like.shape[1:])}
    np.lib.format.write_array_header_1_0(header := io.BytesIO(), layout)
    return header.getvalue()


def _replace_header(file: IO[bytes], member: zipfile.ZipInfo, start: int, old: bytes, new: bytes) -> None:
    """A CRC is linear, so the member's follows from the change without a second pass over its rows."""
    member.CRC ^= zlib_ng.crc32_combine(zlib_ng.crc32(old) ^ zlib_ng.crc32(new), 0, member.file_size - len(old))
    for place, content in [(start, new), (member.header_offset + _CRC_PLACE, member.CRC.to_bytes(4, "little"))]:
        file.seek(place)
        file.write(content)
    file.seek(0, io.SEEK_END)
