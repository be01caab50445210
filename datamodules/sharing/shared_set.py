"""The file that is published: transformed rows, labels, months and keyed ids."""

import re
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from datamodules.errors import InputError
from datamodules.samples import Samples, row_blocks
from datamodules.sharing.description import Description
from datamodules.sharing.keys import Key
from datamodules.sharing.transform import Transform
from datamodules.spool import write_npz

_CELLS_AT_ONCE = 2**22


def keyed_ids(samples: Samples, key: Key, taken: Container[str] = ()) -> np.ndarray:
    """From a row's features, month and own id, or else its label; and a count among equal rows that skips `taken`."""
    keyed, seen = HMAC(key.subkey("ids"), SHA256()), dict[bytes, int]()
    ids = np.empty(len(samples.labels), "U32")
    names = samples.ids if _has_ids(samples) else samples.labels
    months = np.full(len(ids), "") if samples.months is None else samples.months

    def digest(message: bytes) -> bytes:
        (own := keyed.copy()).update(message)
        return own.finalize()

    def id_of(name: object, month: str, row: bytes) -> str:
        first = digest(f"{name}\0{month}\0".encode() + row)
        while True:
            seen[first] = count = seen.get(first, 0) + 1
            if (found := digest(first + count.to_bytes(8, "big"))[:16].hex()) not in taken:
                return found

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
    ids, label_of = keyed_ids(new, key), dict(zip(old.ids.tolist(), old.labels.tolist(), strict=True))
    known = np.isin(ids, old.ids)
    if not _has_ids(new) and not known.all():
        return keyed_ids(new, key, label_of), np.arange(len(ids))
    if changed := sum(label_of[own] != label for own, label in zip(ids[known], new.labels[known], strict=True)):
        raise InputError(f"{file} has {changed} of these samples with other labels. To change labels, make a new set.")
    return ids, np.flatnonzero(~known)


def write_set(file: Path, new: Samples, transform: Transform, old: Samples | None, append: bool) -> int:
    """Write `new`, and return how many rows are new. `old` is added to with `append`, or else must be among them.

    Rows are in the order of their keyed ids, which is random to anyone without the key.
    """
    if new.months is not None:  # A finer time could identify a sample.
        if odd := [
            text for text in np.unique(new.months).tolist() if not re.fullmatch(r"(\d{4}-\d\d([-T ].*)?)?", text)
        ]:
            raise InputError(f"A row's month is {odd[0]!r}. Months are written as 2019-08.")
        new = replace(new, months=new.months.astype("U7"))
    if old and append:
        ids, fresh = _new_rows(file, new, transform.key, old)
    else:
        ids, fresh = keyed_ids(new, transform.key), np.arange(len(new.ids))
        if old and not np.isin(old.ids, ids).all():
            raise InputError(f"{file} holds rows that this command would lose. Use --append, or another name.")
        old = None
    new = replace(new, ids=ids)
    parts = [new, old] if old else [new]
    columns = {"y": np.concatenate([p.labels for p in parts]), "ids": np.concatenate([p.ids for p in parts])}
    if any(part.months is not None for part in parts):
        months = (np.full(len(p.ids), "") if p.months is None else p.months for p in parts)
        columns["months"] = np.concatenate(list(months))
    kept = np.r_[fresh, len(new.ids) : len(columns["ids"])]
    order = kept[np.argsort(columns["ids"][kept])]

    def batches() -> Iterator[dict[str, np.ndarray]]:
        for rows in np.array_split(order, min(len(order), 1 + len(order) * transform.width // _CELLS_AT_ONCE)):
            own = transform(new.features[rows[rows < len(new.ids)]])
            features = np.empty((len(rows), own.shape[1]), own.dtype)
            features[rows < len(new.ids)] = own
            if old:
                features[rows >= len(new.ids)] = old.features[rows[rows >= len(new.ids)] - len(new.ids)]
            yield {"X": features} | {key: column[rows] for key, column in columns.items()}

    write_npz(file, batches(), sharing=Description(old.space if old else transform.space(new.space)).array())
    return len(fresh)
