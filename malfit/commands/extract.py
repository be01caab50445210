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
from datamodules.features.choosing import Choice, chosen
from datamodules.features.extraction import Extraction, batched, extract_all, extracted, vectors
from datamodules.features.inputs import as_text, list_inputs
from datamodules.files import DRAFT_NAME
from datamodules.io.csv_files import Column, csv_writer
from datamodules.io.outputs import RECORDS, output
from datamodules.io.spool import write_npz

Paths = str | Path | Iterable[str | Path]


def as_list(paths: Paths) -> list[str | Path]:
    """One path, or several."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def extract(paths: Paths, features: Choice = "ember_v2", jobs: int | None = None) -> Extraction:
    """Vectors of files and of all in folders, in memory. `jobs` is the number of cores to use, by default all.

    `features` is a feature set's name, or your own `Extractor`.
    """
    if jobs is not None:
        check_whole("jobs", jobs, 1)
    return extract_all(list_inputs(as_list(paths)), chosen("features", features), jobs, None)


def extract_to(paths: Sequence[Path], out: Path, features: str, jobs: int | None) -> Counter[str]:
    """Write records or vectors to `out`, and each input's status beside it. Returns the count of each status."""
    as_records = out.suffix.lower() == ".jsonl"
    if not as_records and out.suffix.lower() != ".npz":
        raise InputError(f"{out} must end in .npz, for vectors, or in .jsonl, for EMBER records.")
    if as_records and features != "ember_v2":
        raise InputError(f"Records are always EMBER's version 2. Write {features} vectors to an .npz file.")
    extractor = chosen("--features", features)
    statuses, journal = out.with_name(f"{out.name}.status.csv"), out.with_name(f"{out.name}.partial")
    files, counts = without_outputs(list_inputs(paths), out), Counter[str]()
    with (
        output(statuses, "statuses", paths) as status_draft,
        csv_writer(status_draft, ["path", "sha256", "status"]) as write,
        output(out, "extracted features", paths) as draft,
    ):

        def note(*columns: Column) -> None:
            write(columns)
            counts.update(np.asarray(columns[-1]).tolist())

        def arrays() -> Iterator[dict[str, np.ndarray]]:
            for part in vectors(files, extractor, jobs, journal):
                note(part.path, part.sha256, part.status)
                yield {"X": part.X} | {key: getattr(part, key)[part.read] for key in ("sha256", "path", "status")}

        if as_records:
            with draft.open("wb") as file, closing(extracted(files, extractor, jobs, journal)) as inputs:
                for batch in batched(inputs):
                    names, states, hashes, records = zip(*batch, strict=True)
                    note(list(map(as_text, names)), list(hashes), [status.value for status in states])
                    file.write(msgspec.json.Encoder().encode_lines(filter(None, records)))
        else:
            write_npz(draft, arrays(), features=np.array(extractor.name))
    journal.unlink(missing_ok=True)
    return counts


def without_outputs(files: Sequence[str], out: Path) -> list[str]:
    """Leave out what an earlier run wrote into a folder that is being read."""
    outputs = {f"{out.name}{ending}" for ending in ("", ".status.csv", ".partial", ".partial-journal")}
    folder, scratch = out.resolve().parent, re.compile(rf"(^|/)({re.escape(RECORDS)}|\{DRAFT_NAME})/")

    def is_output(file: str) -> bool:
        if match := scratch.search(file.replace(os.sep, "/")):
            return Path(file[: match.start(2)]).resolve() == folder
        return file.rpartition(os.sep)[2] in outputs and Path(file).parent.resolve() == folder

    kept = [file for file in files if not is_output(file)]
    if not kept:
        raise InputError("There are no files to read.")
    return kept
