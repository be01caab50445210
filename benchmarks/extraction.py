"""`malfit extract` against a bare LIEF parse, and `malfit vectorize` against `json.loads`. Linux; keep it idle.

    python benchmarks/extraction.py FOLDER_OF_EXECUTABLES [--records JSONL]

Each file is used ten times with a different last byte, so that nothing comes from the journal.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import lief
from measuring import MALFIT, measure


def seconds(work: Callable[[Any], object], items: Iterable[Any]) -> float:
    start = time.perf_counter()
    for item in items:
        work(item)
    return time.perf_counter() - start


def time_extraction(source: Path, scratch: Path) -> None:
    (folder := scratch / "samples").mkdir()
    for number, file in enumerate(file for file in source.rglob("*") if file.is_file()):
        for copy in range(10):
            (folder / f"{number}-{copy}").write_bytes(file.read_bytes() + bytes([copy]))
    files, cores = sorted(folder.iterdir()), sorted(os.sched_getaffinity(0))
    extract, smallest = (
        [*MALFIT, "extract", "-o", f"{scratch}/out.npz"],
        min(files, key=lambda f: (f.stat().st_size < 5000, f.stat().st_size)),
    )
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    lief.logging.disable()
    bare = min(seconds(lief.PE.parse, map(str, files)) for _ in range(3))
    print(f"{len(files)} files, {megabytes:.0f} MB; lief.PE.parse takes {bare:.2f} s")
    for count in sorted({1, len(cores)}):
        os.sched_setaffinity(0, cores[:count])
        start, whole = (min(measure([*extract, str(path)]).seconds for _ in range(3)) for path in (smallest, folder))
        work = whole - start
        print(f"{count} cores: one file {start:.2f} s; all {work:.2f} s more = {work / bare:.2f} x")


def time_vectorizing(records: Path, scratch: Path) -> None:
    lines = records.read_bytes().splitlines()
    for count in (5_000, 50_000):
        (file := scratch / "many.jsonl").write_bytes(b"\n".join(islice(cycle(lines), count)))
        bare = min(seconds(json.loads, islice(cycle(lines), count)) for _ in range(2))
        costs = (measure([*MALFIT, "vectorize", str(file), "-o", f"{scratch}/many.npz"]) for _ in range(2))
        cost = min(costs, key=lambda cost: cost.seconds)
        print(f"{count} records: json.loads {bare:.2f} s; vectorize {cost.seconds:.2f} s, {cost.unmapped:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--records", type=Path, help="EMBER records to repeat; by default the folder's own")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        time_extraction(options.folder, Path(scratch))
        measure([*MALFIT, "extract", str(options.folder), "-o", f"{scratch}/own.jsonl"])
        time_vectorizing(options.records or Path(scratch, "own.jsonl"), Path(scratch))


if __name__ == "__main__":
    main()
