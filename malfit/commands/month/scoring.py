"""Scoring a batch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128

from datamodules.errors import InputError
from datamodules.features.inputs import as_text
from datamodules.io.csv_files import as_array, as_cells, write_csv
from datamodules.io.outputs import check_output, output
from datamodules.quality.duplicates import distinct_texts
from lightning_modules.drift.scout.state import stored
from malfit.commands.batches import with_numbers
from malfit.commands.month.folder_state import FolderState
from malfit.commands.month.inputs import Inputs, or_else
from malfit.commands.month.state import Scoring, State
from malfit.commands.predict import spread


def score(
    state: State, paths: Sequence[Path], out: Path | None, name: str | None, id: str | None, jobs: int | None
) -> str:
    """Record the batch, unless it is recorded already, and write the verdicts of the model in use."""
    if out:
        check_output(out, "verdicts", paths)
    ledger, inputs, scout = state.ledger, Inputs.of(state, paths, out, id, jobs), FolderState(state)
    review, limits = scout.score(inputs.scaled)
    of_scout, keys = review.probabilities(), review.keys[review.vector]
    probabilities = of_scout if inputs.probabilities is None else inputs.probabilities

    digest = xxh3_128(keys.tobytes() + "\0".join(inputs.ids.to_pylist()).encode()).hexdigest()
    number = 1 + [*(batch.digest for batch in ledger.batches), digest].index(digest)
    ids = or_else(inputs.ids, with_numbers(f"batch{number}-row", 0, len(inputs.ids)))
    read_ids = ids.filter(inputs.read)
    _check_ids(read_ids, keys)
    arrays = stored(review)
    if state.is_guided:
        arrays["flagged"] = np.bincount(review.vector, probabilities[:, 1] > 0.5) > 0
    for row, label in scout.labels_among(read_ids, keys).items():  # An analyst's word settles the sample.
        of_scout[row] = probabilities[row] = 1 - label, label
    flagged = probabilities[:, 1] > 0.5
    if out:
        verdicts, malware = as_cells(ledger.classes).take(flagged.view(np.int8)), of_scout[:, 1]
        results = {"verdict": verdicts, "confidence": probabilities.max(1).astype(float).round(6)}
        for rate, limit in limits.items():
            results[f"alarm_at_{rate}"] = ((malware > limit) | (malware == 1)).astype(int)
        columns = {key: spread(column, inputs.read) for key, column in results.items()}
        with output(out, "verdicts", paths) as draft:
            write_csv(draft, {"id": ids, "path": inputs.paths} | columns | {"status": inputs.statuses})
    result = f"model {ledger.current} flags {flagged.sum()} of {len(keys)} samples. Drift is {review.drift:.1%}."
    result += inputs.unread
    if number <= len(ledger.batches):
        return f"This is batch {number} again, and is not recorded twice: {result}"
    state.write(f"batches/{number}", arrays | {"ids": read_ids, "paths": inputs.paths.filter(inputs.read)})
    name = as_text(name or paths[0].resolve().name.split(".")[0])
    ledger.batches.append(Scoring(name, digest, ledger.current, len(keys), int(flagged.sum()), review.drift, limits))
    return state.commit(f"Batch {number} ({name}): {result}")


def _check_ids(ids: pa.ChunkedArray, keys: np.ndarray) -> None:
    first, number = distinct_texts(texts := as_array(ids))
    if len(odd := texts[keys != keys[first][number]]):
        raise InputError(f"Rows with different features have the id {str(odd[0])!r}, so an answer would be ambiguous.")
