"""Reading arrays from `.npz` files: whole, packed into bits, or mapped. Nothing is unpickled."""

import io
import math
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from zlib_ng import gzip_ng, zlib_ng

from datamodules import raw
from datamodules.errors import InputError
from datamodules.io.limits import ARRAY_RATIO, check_columns, check_unpacked
from datamodules.io.signatures import check_is_data
from datamodules.samples import compact
from datamodules.stored_rows import Features, StoredRows

_MAPPED_FROM = 2**28
_GZIP_HEADER = b"\x1f\x8b\x08" + bytes(7)
_DAMAGE: Any = ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error, zlib_ng.error


def read_arrays(
    file: Path, *layouts: Sequence[str], optional: Sequence[str] = (), unread: Sequence[str] = ()
) -> dict[str, np.ndarray]:
    """The arrays of the first layout whose keys are all in the archive, or all; without those in `unread`."""
    with _opened(file) as archive:
        present = list(archive)
        for keys in layouts or [present]:
            if set(keys) <= set(present):
                wanted = [key for key in [*keys, *optional] if key in present and key not in unread]
                _check_size(file, archive.zip, wanted)
                return {key: archive[key] for key in wanted}
    expected = " or ".join(", ".join(keys) for keys in layouts)
    raise InputError(f"{file} needs the keys {expected}, but has {', '.join(present) or 'none'}.")


def read_matrix(file: Path, *keys: str, is_raw: bool = False) -> Features:
    """The first of these matrices that the archive has, checked by `compact`. A large one stays a mapped file."""
    with _opened(file) as archive:
        key = next((key for key in keys if key in archive), keys[0])
        large = key in archive and archive.zip.getinfo(f"{key}.npy").file_size > _MAPPED_FROM
        if key in archive and not is_raw:
            with archive.zip.open(f"{key}.npy") as stream:
                check_columns(file, math.prod(_header(stream)[0][1:]))
    mapped = map_matrix(file, key) if large else None
    if is_raw:
        cells = read_arrays(file, [key])[key] if mapped is None else mapped
        if cells.ndim != 2 or cells.dtype != raw.CELL or not 0 <= cells.min(initial=0) <= cells.max(initial=0) <= 256:
            raise InputError(f"{file}: {key} must hold raw rows: int16 from 0 to 256.")
        return StoredRows.joining([cells])
    if mapped is None or mapped.dtype != np.float32:
        return compact(read_arrays(file, [key])[key], f"{file}: {key}")
    checked = compact(np.asarray(mapped), f"{file}: {key}")
    return checked if checked.dtype == np.uint8 else StoredRows.joining([mapped])


def read_bits(file: Path, key: str) -> tuple[np.ndarray, int]:
    """A 0/1 matrix packed into bits, and its width. It is inflated a few rows at a time, whatever its type."""
    with _opened(file) as archive, _inflating(file, archive.zip, key) as stream:
        shape, by_column, dtype = _header(stream)
        if not math.prod(shape):
            return np.empty((0, 0), np.uint8), 0
        if len(shape) != 2 or dtype.kind not in "biuf":
            raise ValueError(f"{key} must be numbers in rows and columns")
        rows, width = shape
        check_columns(file, width)
        check_unpacked(file, rows * width, ARRAY_RATIO)
        step, blocks = rows if by_column else max(1, 2**19 // (width * dtype.itemsize)), []
        for start in range(0, rows, step):
            cells = np.frombuffer(stream.read(step * width * dtype.itemsize), dtype)
            cells = cells.reshape(min(step, rows - start), width, order="F" if by_column else "C")
            if np.count_nonzero(ones := cells == 1) != np.count_nonzero(cells):
                raise ValueError(f"{key} must hold only 0 and 1")
            blocks.append(np.packbits(ones, axis=1))
        stream.read(1)  # At the end the checksum is tested.
    return np.concatenate(blocks), width


def map_matrix(file: Path, key: str) -> np.ndarray | None:
    """An array as a mapped file, if it is an uncompressed float32 or raw matrix with rows."""
    with _opened(file) as archive, file.open("rb") as stream:
        member = archive.zip.getinfo(f"{key}.npy")
        if member.compress_type != zipfile.ZIP_STORED:
            return None
        _seek_content(stream, member)
        shape, by_column, dtype = _header(stream)
        if len(shape) != 2 or by_column or dtype not in (np.float32, raw.CELL) or not math.prod(shape):
            return None
        return np.memmap(file, dtype, "r", stream.tell(), shape)


def _check_size(file: Path, archive: zipfile.ZipFile, keys: Sequence[str]) -> None:
    """By the arrays' headers, which say how much memory NumPy will take."""
    size = 0
    for key in keys:
        with archive.open(f"{key}.npy") as stream:
            shape, _, dtype = _header(stream)
        check_unpacked(file, size := size + math.prod(shape) * max(1, dtype.itemsize), ARRAY_RATIO)


def _inflating(file: Path, archive: zipfile.ZipFile, key: str) -> Any:
    """A member's content. On sparse data zlib-ng is ten times as fast as `zipfile`, and it reads gzip's framing."""
    member = archive.getinfo(f"{key}.npy")
    if member.compress_type != zipfile.ZIP_DEFLATED:
        return archive.open(member)
    with file.open("rb") as stream:
        _seek_content(stream, member)
        checks = struct.pack("<II", member.CRC, member.file_size % 2**32)
        return gzip_ng.open(io.BytesIO(_GZIP_HEADER + stream.read(member.compress_size) + checks))


def _seek_content(stream: IO[bytes], member: zipfile.ZipInfo) -> None:
    stream.seek(member.header_offset + 26)  # There its header has the lengths of its last two fields.
    stream.seek(sum(struct.unpack("<HH", stream.read(4))), os.SEEK_CUR)


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    first = np.lib.format.read_magic(stream) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(stream)


def _is_zip(file: Path) -> bool:
    """`zipfile` looks at the end alone, and so accepts a tar archive whose last member is an .npz."""
    if not zipfile.is_zipfile(file):
        return False
    with file.open("rb") as stream:
        return stream.read(2) == b"PK"


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    if not _is_zip(file):
        check_is_data(file)
        raise InputError(f"{file} is not an .npz archive, or is cut short. Save it with numpy.savez.")
    try:
        with np.load(file, allow_pickle=False) as archive:
            yield archive
    except InputError:
        raise
    except (*_DAMAGE, OSError) as error:
        hint = " Save labels as text with y.astype(str)." if "allow_pickle" in str(error) else ""
        raise InputError(f"{file} cannot be read: {error}.{hint}") from error
