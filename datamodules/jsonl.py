"""Large JSONL files, plain or compressed, parsed on all cores."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from xopen import xopen

from datamodules.errors import InputError
from datamodules.workers import in_workers

MOST_LINE_BYTES = 2**28
_BATCH_BYTES = 2**21


class _BadLine(Exception):
    """Its arguments are the line's number in its batch, and the reason."""


def map_lines(file: Path, kind: type, work: Callable[[list[Any]], Any], jobs: int | None = None) -> Iterator[Any]:
    """`work` of each batch of lines, in order. A line is decoded as `kind`, and blank ones are skipped."""
    lines = 0
    try:
        for count, made in in_workers(partial(_decode, kind, work), _batches(file), jobs):
            lines += count
            yield made
    except _BadLine as error:
        number, reason = error.args
        raise InputError(f"{file}, line {lines + number}: {reason}. Is it cut short, or of another kind?") from None


def _batches(file: Path) -> Iterator[bytes]:
    try:
        with xopen(file, "rb", threads=0) as stream:
            while start := stream.read(_BATCH_BYTES):
                if len(rest := stream.readline(MOST_LINE_BYTES)) == MOST_LINE_BYTES:
                    raise InputError(f"{file} has a line of more than {MOST_LINE_BYTES // 2**20} MB.")
                yield start + rest
    except InputError:
        raise
    except Exception as error:  # Each decompressor has errors of its own.
        raise InputError(f"{file} cannot be read: {error}") from error


def _decode(kind: type, work: Callable[[list[Any]], Any], batch: bytes) -> tuple[int, Any]:
    decode, records = msgspec.json.Decoder(kind).decode, []  # type: ignore[var-annotated]
    lines = batch.removeprefix(b"\xef\xbb\xbf").removesuffix(b"\n").split(b"\n")
    for number, line in enumerate(lines, 1):
        try:
            if line and not line.isspace():
                records.append(decode(line))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise _BadLine(number, str(error)) from None
    return len(lines), work(records)
