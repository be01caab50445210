"""Files that are taken for data by mistake, told by their first bytes."""

from contextlib import suppress
from pathlib import Path

from datamodules.errors import InputError


def check_is_data(file: Path) -> None:
    """Refuse a Git LFS pointer, and a tar archive in any compression."""
    from xopen import xopen

    start = b""
    with suppress(Exception):  # The format's own reader reports a file that is missing or damaged.
        with file.open("rb") as plain:
            start = plain.read(512)
        with xopen(file, "rb", threads=0) as stream:
            start = stream.read(512)
    if start.startswith(b"version https://git-lfs.github.com/spec/"):
        raise InputError(
            f"{file} is a Git LFS pointer, and not the data. Run `git lfs pull` in its repository, "
            "or download the file itself."
        )
    if start[257:265] in (b"ustar\x0000", b"ustar  \0"):
        raise InputError(f"{file} is a tar archive. Unpack it with `tar -xf`, and name the files that it holds.")
