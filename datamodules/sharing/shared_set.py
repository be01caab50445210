"""The file that is published: transformed rows, labels, months and keyed ids."""

import hmac
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.samples import Samples, row_blocks
from datamodules.sharing.description import Description
from datamodules.sharing.keys import Key
from datamodules.sharing.transform import Transform
from datamodules.spool import write_npz

_CELLS_AT_ONCE = 2**22


def keyed_ids(samples: Samples, key: Key) -> np.ndarray:
    """From a row's own id if it has one, its label and its features; and its count among rows equal in all three."""
    secret, seen, ids = key.subkey("ids"), Counter[bytes](), np.empty(len(samples.labels), "U32")
    names = samples.ids if samples.ids.dtype.kind == "U" else np.full(len(ids), "")
    for block in row_blocks(samples.features):
        cells = samples.features[block].astype("<f4")
        for number, row in enumerate(cells, block.start):
            digest = hmac.digest(
                secret, f"{names[number]}\0{samples.labels[number]}\0".encode() + row.tobytes(), "sha256"
            )
            seen[digest] += 1
            ids[number] = hmac.digest(secret, digest + seen[digest].to_bytes(8, "big"), "sha256")[:16].hex()
    return ids


def write_set(file: Path, new: Samples, transform: Transform, old: Samples | None) -> int:
    """Write `old`'s rows and those of `new` that it lacks, and return how many those are.

    Rows are in the order of their keyed ids, which is random to anyone without the key.
    """
    new = replace(new, ids=keyed_ids(new, transform.key))
    fresh = np.flatnonzero(~np.isin(new.ids, old.ids)) if old else np.arange(len(new.ids))
    parts = [new, old] if old else [new]
    if old and old.labels.dtype.kind != new.labels.dtype.kind:
        raise InputError(f"The labels in {file} and the new ones must both be numbers or both be names.")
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

    write_npz(file, batches(), sharing=Description(transform.space(new.space), bool(old)).array())
    return len(fresh)
