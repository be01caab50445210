"""A table's bytes, however they are compressed."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from xopen import xopen

from datamodules.errors import InputError
from datamodules.io.limits import check_unpacked


@contextmanager
def unpacked(file: Path) -> Iterator[IO[bytes]]:
    """The content of a plain or compressed file, or of the one file in a `.zip`."""
    with ExitStack() as stack:
        if file.suffix.lower() != ".zip":
            yield stack.enter_context(xopen(file, "rb", threads=0))
            return
        archive = stack.enter_context(zipfile.ZipFile(file))
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise InputError(f"{file} holds {len(names)} files. Unpack it, and name the table.")
        yield stack.enter_context(archive.open(names[0]))


def pieces(file: Path) -> Iterator[bytes]:
    """The content in small pieces, within the limit on its size."""
    size = 0
    with unpacked(file) as stream:
        while piece := stream.read(2**16):
            check_unpacked(file, size := size + len(piece))
            yield piece


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Each decompressor and parser has errors of its own. They become one kind."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not in UTF-8: {error}. Save it as CSV UTF-8, or as .xlsx.") from error
    except Exception as error:
        raise InputError(f"{file} cannot be read as a table: {str(error)[:300]!r}") from error
