"""`malfit extract` and `malfit.extract`."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from datamodules.errors import InputError, check_whole
from datamodules.features.extraction import Extraction, contents, described, vectors
from datamodules.features.inputs import list_inputs
from datamodules.files import DRAFT_NAME
from datamodules.io.csv_files import csv_writer
from datamodules.io.outputs import RECORDS, output
from datamodules.io.spool import write_npz

Paths = str | Path | Iterable[str | Path]


def as_list(paths: Paths) -> list[str | Path]:
    """One path, or several."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def extract(paths: Paths, features: str = "ember_v2", jobs: int | None = None) -> Extraction:
    """Vectors of files and of all in folders, in memory. `jobs` is the number of cores to use, by default all."""
    if jobs is not None:
        check_whole("jobs", jobs, 1)
    return Extraction.joining(vectors(list_inputs(as_list(paths)), features, jobs, None), features)


def extract_to(paths: Sequence[Path], out: Path, features: str, jobs: int | None) -> Counter[str]:
    """Write records or vectors to `out`, and each input's status beside it. Returns the count of each status."""
    as_records = out.suffix.lower() == ".jsonl"
    if not as_records and out.suffix.lower() != ".npz":
        raise InputError(f"{out} must end in .npz, for vectors, or in .jsonl, for EMBER records.")
    if as_records and features != "ember_v2":
        raise InputError(f"Records are always EMBER's version 2. Write {features} vectors to an .npz file.")
    statuses, journal = out.with_name(f"{out.name}.status.csv"), out.with_name(f"{out.name}.partial")
    files, counts = without_outputs(list_inputs(paths), out), Counter[str]()
    with (
        output(statuses, "statuses", paths) as status_draft,
        csv_writer(status_draft, ["path", "sha256", "status"]) as write,
        output(out, "extracted features", paths) as draft,
    ):

        def note(*columns: np.ndarray) -> None:
            write(columns)
            counts.update(columns[-1].tolist())

        def arrays() -> Iterator[dict[str, np.ndarray]]:
            for part in vectors(files, features, jobs, journal):
                note(part.path, part.sha256, part.status)
                yield {"X": part.X} | {key: getattr(part, key)[part.read] for key in ("sha256", "path", "status")}

        if as_records:
            with (
                draft.open("wb") as file,
                closing(contents(files, False, jobs, journal)) as parts,
            ):
                for batch in parts:
                    note(*described(batch))
                    file.write(msgspec.json.Encoder().encode_lines(own.record for _, own in batch if own.record))
        else:
            write_npz(draft, arrays(), features=np.array(features))
    journal.unlink()
    return counts


def without_outputs(files: Sequence[str], out: Path) -> list[str]:
    """Leave out what an earlier run wrote into a folder that is being read."""
    own = {f"{out.name}{ending}" for ending in ("", ".status.csv", ".partial", ".partial-journal")}
    folder, scratch = out.resolve().parent, re.compile(rf"(^|/)({re.escape(RECORDS)}|\{DRAFT_NAME})/")

    def is_own(file: str) -> bool:
        if found := scratch.search(file.replace(os.sep, "/")):
            return Path(file[: found.start(2)]).resolve() == folder
        return file.rpartition(os.sep)[2] in own and Path(file).parent.resolve() == folder

    kept = [file for file in files if not is_own(file)]
    if not kept:
        raise InputError("There are no files to read.")
    return kept
