"""Scoring a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_128

from datamodules.csv_files import as_array, as_cells, write_csv
from datamodules.duplicates import distinct_texts
from datamodules.errors import InputError
from datamodules.features.inputs import as_text
from datamodules.files import feature_file_kind
from lightning_modules.classical.committee import as_chances
from lightning_modules.drift.scouting.alarms import thresholds
from lightning_modules.drift.scouting.queries import Review
from malfit.batches import Reader, with_numbers
from malfit.month.knowledge import Knowledge, labels_among
from malfit.month.state import Scoring, State
from malfit.predicting import check_csv_target, spread


@dataclass(frozen=True)
class _Inputs:
    """The texts have an entry for each input, and the rest a row for each that was `read`. An id may be ""."""

    ids: pa.ChunkedArray
    paths: pa.ChunkedArray
    statuses: pa.ChunkedArray
    read: np.ndarray
    scaled: np.ndarray
    chances: np.ndarray | None


def score(
    state: State, paths: Sequence[Path], out: Path | None, name: str | None, id: str | None, jobs: int | None
) -> str:
    """Record the batch, unless it is recorded already, and write the verdicts of the model in use."""
    if out:
        check_csv_target(out, paths)
        state.check_target(out, "id,path,")
    ledger, inputs, known = state.ledger, _read(state, paths, out, id, jobs), Knowledge.of(state)
    review = Review.of(known.committee, inputs.scaled)
    limits = thresholds(known.past, known.beliefs, known.committee, known.core)
    own, keys = as_chances(review.odds[review.vector]), review.keys[review.vector]
    chances = own if inputs.chances is None else inputs.chances

    digest = xxh3_128(keys.tobytes() + "\0".join(inputs.ids.to_pylist()).encode()).hexdigest()
    number = 1 + [*(batch.digest for batch in ledger.batches), digest].index(digest)
    ids = _or_else(inputs.ids, with_numbers(f"batch{number}-row", 0, len(inputs.ids)))
    read_ids = as_array(ids.filter(inputs.read))
    _check_ids(read_ids, keys)
    for row, label in labels_among(state, read_ids, keys).items():  # An analyst's word settles the sample.
        own[row] = chances[row] = 1 - label, label
    flagged = chances[:, 1] > 0.5
    if out:
        found = {
            "verdict": as_cells(ledger.classes).take(flagged.view(np.int8)),
            "confidence": chances.max(1).astype(float).round(6),
        }
        found |= {
            f"alarm_at_{rate}": ((own[:, 1] > limit) | (own[:, 1] == 1)).astype(int) for rate, limit in limits.items()
        }
        columns = {key: spread(column, inputs.read) for key, column in found.items()}
        write_csv(out, {"id": ids, "path": inputs.paths} | columns | {"status": inputs.statuses})
    unread = f" {(~inputs.read).sum()} inputs could not be read." * (not inputs.read.all())
    result = (
        f"model {ledger.current} flags {flagged.sum()} of {len(keys)} samples. Drift is {review.drift:.1%}.{unread}"
    )
    if number <= len(ledger.batches):
        return f"This is batch {number} again, and is not recorded twice: {result}"
    arrays = {key: getattr(review, key) for key in ("vector", "keys", "features", "copies", "odds", "priors", "doubts")}
    state.write(f"batches/{number}", arrays | {"ids": read_ids, "paths": as_array(inputs.paths.filter(inputs.read))})
    name = as_text(name or paths[0].resolve().name.split(".")[0])
    ledger.batches.append(Scoring(name, digest, ledger.current, len(keys), int(flagged.sum()), review.drift, limits))
    return state.commit(f"Batch {number} ({name}): {result}")


def _read(state: State, paths: Sequence[Path], out: Path | None, id: str | None, jobs: int | None) -> _Inputs:
    ids, names, statuses, read, scaled, chances = [], [], [], [], [], []
    if not id and (usual := state.ledger.id_column) and feature_file_kind(paths[0]) not in ("", "npz", "jsonl"):
        from datamodules.tables import Table

        id = usual if Table(paths[0]).has(usual) else None
    for batch in Reader(state.model, jobs, id).batches(paths, out):
        ids.append(batch.sha256 if not batch.named else batch.path if id else _or_else(batch.sha256, batch.path))
        names.append(batch.path)
        statuses.append(batch.status)
        read.append(batch.read)
        scaled += list(state.guide.scaled(batch.features))
        if state.is_guided:
            malware = state.malware_in(state.model)
            chances.append(state.model.predict_proba(batch.features)[:, [1 - malware, malware]])
    if not scaled:
        raise InputError(f"No sample could be read from {', '.join(map(str, paths[:3]))}.")
    own = np.concatenate(chances) if chances else None
    texts = pa.chunked_array(ids), pa.chunked_array(names), pa.chunked_array(statuses)
    return _Inputs(*texts, np.concatenate(read), np.concatenate(scaled), own)


def _or_else(texts: pa.Array, others: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), others, texts)


def _check_ids(ids: np.ndarray, keys: np.ndarray) -> None:
    first, number = distinct_texts(ids)
    if len(odd := ids[keys != keys[first][number]]):
        raise InputError(f"Rows with different features have the id {str(odd[0])!r}, so an answer would be ambiguous.")
