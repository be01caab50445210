"""Exporting the rows of a batch that an analyst should label first."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.io.csv_files import as_array, write_csv
from datamodules.io.outputs import check_place, output
from datamodules.oracle import shuffled
from datamodules.quality.duplicates import distinct_texts
from lightning_modules.drift.scout.committee import as_probabilities
from lightning_modules.drift.scout.queries import Review
from lightning_modules.drift.scout.state import restored
from malfit.commands.month.folder_state import FolderState
from malfit.commands.month.state import State


def export(state: State, out: Path, budget: int, batch: int | None) -> str:
    """Write the queries. Samples with an answer that counts are left out."""
    ledger, number = state.ledger, batch or len(state.ledger.batches)
    if not ledger.batches:
        raise InputError("No batch is scored. Run `malfit month score` first.")
    if not 0 < number <= len(ledger.batches):
        raise InputError(f"There is no batch {number}: {len(ledger.batches)} batches are scored.")
    check_place(out)
    if out.exists():
        raise InputError(f"{out} exists, and may hold answers. Name a new file.")
    scout, name = FolderState(state), f"batches/{number}"
    review, ids = _review(scout, number), state.read_text(name, "ids")
    order = shuffled(ledger.seed, ledger.months_before + number - 1, len(review.vector))[1]
    order = order[distinct_texts(as_array(ids.take(order)))[0]]
    waiting = order[~np.isin(order, list(scout.labels_among(ids, review.keys[review.vector])))]
    rows = scout.choose(review, waiting, budget)
    columns = {
        "id": ids.take(rows),
        "label": np.full(len(rows), ""),
        "batch": np.full(len(rows), number),
        "path": state.read_text(name, "paths").take(rows),
        "copies": review.copies[review.vector[rows]],
        "chance_of_malware": as_probabilities(review.logits[review.vector[rows]])[:, 1].astype(float).round(3),
    }
    with output(out, "queries") as draft:
        write_csv(draft, columns)
    return f"Wrote {len(rows)} samples of batch {number} to {out}. Fill `label` with {' or '.join(ledger.classes)}."


def _review(scout: FolderState, number: int) -> Review:
    """The batch under the model in use. It is scored again only if it was another that did so."""
    state, scoring = scout.state, scout.state.ledger.batches[number - 1]
    stored = state.read(
        f"batches/{number}", "vector", "keys", "features", "copies", "odds", "priors", optional=["doubts"]
    )
    if scoring.model == state.ledger.current and "doubts" in stored:
        return restored(Review, stored | {"drift": scoring.drift})
    return replace(Review.of(scout.committee, stored["features"]), vector=stored["vector"], copies=stored["copies"])
