"""The one rule for what a command may replace: an unedited file of the kind that it writes, and nothing else.

`.malfit/NAME`, beside an output, records its kind and its checksum.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from xxhash import xxh3_128

from datamodules.errors import InputError
from datamodules.files import atomic, write_text

RECORDS = ".malfit"
_OF_STATE = "state.json", "start.npz", ".malfit-lock", "models", "batches", "answers"
Inputs = Iterable[str | Path | None]


@contextmanager
def output(out: Path, kind: str, inputs: Inputs = ()) -> Iterator[Path]:
    """Yield a scratch path, which replaces `out` once the block succeeds. Enter it before the work, to refuse early.

    `kind` says in a few words what the file holds, such as "verdicts".
    """
    replaced, target = check_output(out, kind, inputs), out.resolve()
    state = _state(target)
    with atomic(target) as draft:
        yield draft
        if _state(target) != state:
            replaced = check_output(out, kind)
        # With both checksums, the record is right whether or not the process lives to replace the file.
        record = {"format_version": 1, "kind": kind, "checksums": [checksum(draft), *filter(None, [replaced])]}
        write_text(_record(target), json.dumps(record))


def check_output(out: Path, kind: str, inputs: Inputs = ()) -> str | None:
    """Refuse what `output` would. Returns the checksum of the file that is there now, if there is one."""
    check_place(out, inputs)
    if not out.exists() or not out.stat().st_size:
        return None
    try:
        record = json.loads(_record(out.resolve()).read_bytes())
        written, checksums = record["kind"], list(record["checksums"])
    except (OSError, ValueError, LookupError, TypeError):
        problem = "exists, and malfit has no record of writing it"
    else:
        if written == kind and (found := checksum(out)) in checksums:
            return found
        problem = "has been edited since malfit wrote it" if written == kind else f"holds {written}, not {kind}"
    raise InputError(f"{out} {problem}. Name another file, or delete this one first.")


def check_place(out: Path, inputs: Inputs = ()) -> None:
    """Refuse an output that is an input, is no plain file, or lies among the files of a model or a state folder."""
    if out.exists() and not out.is_file():
        raise InputError(f"{out} is {'a folder' if out.is_dir() else 'a device or a pipe'}. Name a file.")
    named = (Path(path).expanduser() for path in inputs if path)
    if out.exists() and any(path.exists() and path.samefile(out) for path in named):
        raise InputError(f"{out} is an input. Write to another file.")
    check_outside_stores(out)


def check_outside_stores(out: Path) -> None:
    """Refuse a path inside a model's folder, or inside the subfolders of a state folder."""
    for depth, folder in enumerate(out.resolve().parents):
        is_model = (folder / "model.json").is_file() and (folder / "weights.safetensors").is_file()
        is_state = (folder / "state.json").is_file() and (folder / "start.npz").is_file()
        top = out.resolve().parts[-1 - depth]
        if is_model or (is_state and top in _OF_STATE):
            raise InputError(
                f"{out} is among the files of the {'model' if is_model else 'state'} folder {folder}. Write elsewhere."
            )


def checksum(file: Path) -> str:
    """Of a file's content."""
    digest = xxh3_128()
    with file.open("rb", buffering=0) as stream:
        while piece := stream.read(2**18):
            digest.update(piece)
    return digest.hexdigest()


def _record(out: Path) -> Path:
    return out.parent / RECORDS / out.name


def _state(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.exists() else None
