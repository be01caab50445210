"""EMBER's JSONL files to one archive of vectors, labels, months and families."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.features.pe.ember_vector import NAMES, WIDTHS, vectorize
from datamodules.features.pe.records import Record
from datamodules.files import existing_file
from datamodules.io.jsonl import map_lines
from datamodules.io.outputs import output
from datamodules.io.spool import write_npz
from datamodules.runtime.progress import progress


def vectorize_files(
    files: Sequence[str | Path] | str | Path,
    out: str | Path,
    jobs: int | None = None,
    rename: Callable[..., None] | None = None,
) -> int:
    """Write `X`, `y` (-1 where unlabelled), `sha256`, `months` and `families`, and return the number of rows."""
    if Path(out).suffix.lower() != ".npz":
        raise InputError(f"{out} must end in .npz.")
    paths = [existing_file("JSONL", file) for file in ([files] if isinstance(files, str | Path) else files)]
    with output(Path(out), "vectorised records", paths) as draft:
        return write_vectors(paths, draft, jobs, rename)


def write_vectors(
    files: Sequence[Path], out: Path, jobs: int | None = None, rename: Callable[..., None] | None = None
) -> int:
    """As `vectorize_files`, to a file of malfit's own."""
    batches = record_batches(files, jobs, rename)
    first = next(batches)
    return write_npz(out, chain([first], batches), features=np.array(NAMES[first["X"].shape[1]]))


def record_batches(
    files: Sequence[Path], jobs: int | None = None, rename: Callable[..., None] | None = None, patched: bool = False
) -> Iterator[dict[str, np.ndarray]]:
    """Those arrays for a few hundred records at a time. All records must be of one version.

    `rename` is done to them first.
    """
    widths: set[int] = set()
    with progress(None, " records") as bar:
        for file in files:
            for of_batch, batch in map_lines(file, Record, partial(_arrays, rename, patched), jobs):
                if len(widths := widths | of_batch) > 1:
                    raise InputError(f"{file}: records of EMBER versions 1 and 2 cannot be mixed. Their widths differ.")
                if of_batch:
                    bar.update(len(batch["y"]))
                    yield batch
    if not widths:
        raise InputError(f"There are no records in {', '.join(map(str, files))}.")


def _arrays(
    rename: Callable[..., None] | None, patched: bool, records: list[Record]
) -> tuple[set[int], dict[str, np.ndarray]]:
    if rename:
        rename(records)
    widths = {WIDTHS["ember_v1" if record.datadirectories is None else "ember_v2"] for record in records}
    try:
        with np.errstate(over="raise"):
            vectors = vectorize(records, max(widths, default=0), patched)
    except (struct.error, OverflowError, FloatingPointError) as error:
        raise InputError(f"A record after {records[0].sha256[:64]} holds a number that is too large.") from error
    return widths, {
        "X": vectors,
        "y": np.array([-1 if record.label is None else record.label for record in records], np.int64),
        "sha256": np.array([record.sha256.lower() for record in records], "U64"),
        "months": np.array([record.appeared or "" for record in records], "U7"),
        "families": np.array([(record.avclass or "")[:100] for record in records], str),
    }
