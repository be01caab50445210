"""The file that is published: transformed rows, labels, months, families and keyed ids."""

import logging
import re
import zipfile
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from datamodules.errors import InputError
from datamodules.io.spool import write_npz
from datamodules.raw import BYTES
from datamodules.samples import Samples, row_blocks
from datamodules.sources import npz
from datamodules.transforms.sharing.description import description, shared_space
from datamodules.transforms.sharing.keys import Key
from datamodules.transforms.sharing.transform import Transform

log = logging.getLogger(__name__)

_CELLS_AT_ONCE = 2**22
_ARRAYS = {"X", "y", "ids", "months", "families", "sharing"}


def existing_set(file: Path) -> Samples | None:
    """The set that is about to be written anew, if there is one. Anything else in its place is refused."""
    if not file.exists():
        return None
    if shared_space(file) is None:
        raise InputError(f"{file} exists, and is no shared set. Use another name.")
    with zipfile.ZipFile(file) as archive:
        if added := sorted({name.removesuffix(".npy") for name in archive.namelist()} - _ARRAYS):
            raise InputError(
                f"{file} holds {', '.join(added)}, which malfit did not write and would lose. Use another name, or a "
                "copy of the set without them."
            )
    return npz.read(str(file), unlabelled=True)


def keyed_ids(samples: Samples, key: Key, taken: Container[str] = ()) -> np.ndarray:
    """From a row's features, month and own id, or else its label; and a count among equal rows that skips `taken`."""
    keyed, seen = HMAC(key.subkey("ids"), SHA256()), dict[bytes, int]()
    ids = np.empty(len(samples.labels), "U32")
    names, months = samples.ids if _has_ids(samples) else samples.labels, _texts(samples, "months")

    def digest(message: bytes) -> bytes:
        (mac := keyed.copy()).update(message)
        return mac.finalize()

    def id_of(name: object, month: str, row: bytes) -> str:
        first = digest(f"{name}\0{month}\0".encode() + row)
        while True:
            seen[first] = count = seen.get(first, 0) + 1
            if (candidate := digest(first + count.to_bytes(8, "big"))[:16].hex()) not in taken:
                return candidate

    for block in row_blocks(samples.features):
        rows = samples.features[block].astype("<f4", order="C")
        contents = rows.view(f"V{rows[0].nbytes}").ravel().tolist()
        ids[block] = list(map(id_of, names[block].tolist(), months[block].tolist(), contents))
    return ids


def _has_ids(samples: Samples) -> bool:
    return samples.ids.dtype.kind in "UT"


def _new_rows(file: Path, new: Samples, key: Key, old: Samples) -> tuple[np.ndarray, np.ndarray]:
    """Keyed ids, and the rows that `old` lacks. Without ids of their own, that is all unless it has every one."""
    if old.labels.dtype.kind != new.labels.dtype.kind:
        raise InputError(f"The labels in {file} and the new ones must both be numbers or both be names.")
    ids, row_of = keyed_ids(new, key), {id: row for row, id in enumerate(old.ids.tolist())}
    known = np.isin(ids, old.ids)
    if not _has_ids(new) and not known.all():
        return keyed_ids(new, key, row_of), np.arange(len(ids))
    rows, families = np.array(list(map(row_of.get, ids[known].tolist())), int), _texts(new, "families")[known]
    for what, changed in [
        ("labels", old.labels[rows] != new.labels[known]),
        ("families", (_texts(old, "families")[rows] != families) & (families != "")),
    ]:
        if changed.any():
            raise InputError(
                f"{file} has {changed.sum()} of these samples with other {what}. To change {what}, make a new set."
            )
    return ids, np.flatnonzero(~known)


def _texts(samples: Samples, name: str) -> np.ndarray:
    """Months or families, with "" for each row if there are none."""
    return samples.arrays().get(name, np.full(len(samples.labels), ""))


def write_set(file: Path, new: Samples, transform: Transform, old: Samples | None, append: bool) -> int:
    """Write `new`, and return how many rows are new. `old` is added to with `append`, or else must be among them.

    Rows are in the order of their keyed ids, which is random to anyone without the key.
    """
    if new.months is not None:  # A finer time could identify a sample.
        for text in np.unique(new.months).tolist():
            if not re.fullmatch(r"(\d{4}-\d\d([-T ].*)?)?", text):
                raise InputError(f"A row's month is {text!r}. Months are written as 2019-08.")
        new = replace(new, months=new.months.astype("U7"))
    if old and append:
        ids, fresh = _new_rows(file, new, transform.key, old)
        if len(fresh) and old.families is not None and new.families is None:
            log.warning("%s has families. Without --families, the new rows have none.", file)
    else:
        ids, fresh = keyed_ids(new, transform.key), np.arange(len(new.ids))
        if old and not np.isin(old.ids, ids).all():
            raise InputError(f"{file} holds rows that this command would lose. Use --append, or another name.")
        if old and (lost := " and ".join(sorted(old.arrays().keys() - new.arrays().keys()))):
            raise InputError(f"{file} holds {lost} that this command would lose. Share them too, or use another name.")
        old = None
    new = replace(new, ids=ids)
    parts = [new, old] if old else [new]
    columns = {"y": np.concatenate([p.labels for p in parts]), "ids": np.concatenate([p.ids for p in parts])}
    for name in ("months", "families"):
        if any(name in part.arrays() for part in parts):
            columns[name] = np.concatenate([_texts(part, name) for part in parts])
    kept = np.r_[fresh, len(new.ids) : len(columns["ids"])]
    order = kept[np.argsort(columns["ids"][kept])]
    blank: list[int] = []

    def batches() -> Iterator[dict[str, np.ndarray]]:
        for rows in np.array_split(order, min(len(order), 1 + len(order) * transform.width // _CELLS_AT_ONCE)):
            is_new = rows < len(new.ids)
            transformed = transform(new.features[rows[is_new]])
            blank.append((transformed[:, 0] == 0).sum() if transform.features == BYTES else 0)
            features = np.empty((len(rows), transformed.shape[1]), transformed.dtype)
            features[is_new] = transformed
            if old:
                features[~is_new] = old.features[rows[~is_new] - len(new.ids)]
            yield {"X": features} | {key: column[rows] for key, column in columns.items()}

    space = old.space if old else transform.space(new.space)
    write_npz(file, batches(), sharing=description(space, "families" in columns))
    if sum(blank):
        log.warning("%d files hold nothing but text and zeros, so their rows are empty.", sum(blank))
    return len(fresh)
