"""Large JSONL files, plain or compressed, parsed on all cores."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from xopen import xopen

from datamodules.errors import InputError
from datamodules.io.limits import MOST_RECORD, check_unpacked
from datamodules.io.signatures import check_is_data
from datamodules.runtime.workers import in_workers

_BATCH_BYTES = 2**21


class _BadLine(Exception):
    """Its arguments are the line's number in its batch, and the reason."""


def map_lines(file: Path, kind: type, work: Callable[[list[Any]], Any], jobs: int | None = None) -> Iterator[Any]:
    """`work` of each batch of lines, in order. A line is decoded as `kind`, and blank ones are skipped."""
    check_is_data(file)
    lines = 0
    try:
        for count, made in in_workers(partial(_decode, file, kind, work), _batches(file), jobs):
            lines += count
            yield made
    except _BadLine as error:
        number, reason = error.args
        raise InputError(f"{file}, line {lines + number}: {reason}. Is it cut short, or of another kind?") from None


def _batches(file: Path) -> Iterator[bytes | slice]:
    """Whole lines; or for a plain file where they are, since a worker reads faster than it can be sent them."""
    try:
        with xopen(file, "rb", threads=0) as stream:
            plain, size = isinstance(getattr(stream, "raw", None), io.FileIO), file.stat().st_size
            while (first := stream.tell()) < size if plain else (start := stream.read(_BATCH_BYTES)):
                if plain:
                    stream.seek(_BATCH_BYTES, io.SEEK_CUR)
                if len(rest := stream.readline(MOST_RECORD)) == MOST_RECORD:
                    raise InputError(f"{file} has a line of more than {MOST_RECORD // 2**20} MB.")
                check_unpacked(file, first if plain else stream.tell())
                yield slice(first, stream.tell()) if plain else start + rest
    except InputError:
        raise
    except Exception as error:  # Each decompressor has errors of its own.
        raise InputError(f"{file} cannot be read: {error}") from error


def _decode(file: Path, kind: type, work: Callable[[list[Any]], Any], batch: bytes | slice) -> tuple[int, Any]:
    if isinstance(batch, slice):
        with file.open("rb") as stream:
            batch = stream.read(batch.stop - stream.seek(batch.start))
    if batch.isspace():
        return batch.count(b"\n"), work([])
    decode, records = msgspec.json.Decoder(kind).decode, []  # type: ignore[var-annotated]
    lines = io.BytesIO(batch.removeprefix(b"\xef\xbb\xbf")).readlines()
    for number, line in enumerate(lines, 1):
        try:
            if not line.isspace():
                records.append(decode(line))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise _BadLine(number, str(error)) from None
    return len(lines), work(records)
