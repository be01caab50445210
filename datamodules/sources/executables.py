"""A folder of Windows executables, with labels from a table or from the names of its subfolders."""

import logging
import os
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np

from datamodules.cache import cache_folder
from datamodules.errors import InputError
from datamodules.features.extraction import Extraction, vectors
from datamodules.features.inputs import as_text, list_inputs
from datamodules.files import existing_file
from datamodules.samples import FeatureSpace, Samples
from datamodules.tables import Table

log = logging.getLogger(__name__)

_ID_COLUMNS = ("sha256", "sha", "hash", "path", "file", "filename", "name", "id")


def read(
    path: str | None, labels: str | None, label: str | None, id: str | None, features: str, cache_dir: str | None
) -> Samples:
    """A row's id is its path within the folder. Copies of a file with one label are one row."""
    if path is None or not (folder := Path(str(path)).expanduser()).is_dir():
        raise InputError(f"data.path={path} must be a folder of executables.")
    table = None if labels is None else Table(existing_file("data.labels", labels))
    answers = _answers(table, label, id) if table else None
    files = list_inputs(sorted(entry for entry in folder.iterdir() if table or entry.is_dir()))
    if not table and (loose := sum(not entry.is_dir() for entry in folder.iterdir())):
        log.warning("Left out %d files that are in no subfolder.", loose)
    if not files:
        raise InputError(f"{folder} has no subfolders with files. Make one for each class, or give data.labels=TABLE.")
    found = Extraction.joining(vectors(files, features, None, cache_folder(cache_dir) / "extracted.sqlite"), features)
    log.info("Files by status: %s", ", ".join(f"{n} {status}" for status, n in Counter(found.status.tolist()).items()))
    ids = np.array([as_text(os.path.relpath(file, folder)).replace(os.sep, "/") for file in files])[found.read]
    hashes = found.sha256[found.read]
    names = np.array([name.split("/")[0] for name in ids], str) if answers is None else _matched(answers, ids, hashes)
    if table and not (names != "").any():
        raise InputError(f"No row of {table.file} names a file in {folder} by its SHA-256, path or name.")
    first = np.sort(np.unique(np.strings.add(hashes, names), return_index=True)[1])
    if copies := len(names) - len(first):
        log.warning("Left out %d copies of other files, which could be both trained and tested on.", copies)
    return Samples(FeatureSpace(features), found.X, names, ids).take(first).labelled()


def _answers(table: Table, label: str | None, id: str | None) -> dict[str, str]:
    """Labels by the `_key` of what names a file."""
    keys = map(_key, table.text(table.choose("data.id", id, _ID_COLUMNS)).tolist())
    answers: dict[str, str] = {}
    for key, name in zip(
        keys, table.names(table.choose("data.label", label, ["label", "family"])).tolist(), strict=True
    ):
        if key and name and answers.setdefault(key, name) != name:
            raise InputError(f"{table.file} labels {key} both {answers[key]!r} and {name!r}.")
    return answers


def _matched(answers: dict[str, str], ids: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Each file's label, by its hash, path, name or name without the ending. "" where the table has none."""
    names, used = [], set()
    shared = Counter(_key(Path(path).name) for path in ids.tolist())
    for path, sha256 in zip(ids.tolist(), hashes.tolist(), strict=True):
        keys = [key for key in map(_key, [sha256, path, Path(path).name, Path(path).stem]) if key in answers]
        if keys and keys[0] not in (sha256, _key(path)) and shared[_key(Path(path).name)] > 1:
            raise InputError(f"Several files are named {Path(path).name}. Label them by path or SHA-256.")
        names.append(answers[keys[0]] if keys else "")
        used.update(keys)
    if missing := len(answers.keys() - used):
        log.warning("%d labels name no file that could be read, such as %s.", missing, min(answers.keys() - used))
    return np.array(names, str)


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").casefold()
