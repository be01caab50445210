"""Exporting the rows of a batch that are worth an analyst's time."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from datamodules.csv_files import write_csv
from datamodules.duplicates import distinct_texts
from datamodules.errors import InputError
from datamodules.oracle import shuffled
from lightning_modules.classical.committee import as_chances
from lightning_modules.drift.scouting.queries import Review, choose
from malfit.month.knowledge import Knowledge, labels_among
from malfit.month.state import Scoring, State


def export(state: State, out: Path, budget: int, batch: int | None) -> str:
    """Write the queries. Samples that have an answer are left out."""
    ledger, number = state.ledger, batch or len(state.ledger.batches)
    if not ledger.batches:
        raise InputError("No batch is scored. Run `malfit month score` first.")
    if not 0 < number <= len(ledger.batches):
        raise InputError(f"There is no batch {number}: {len(ledger.batches)} batches are scored.")
    state.check_target(out, "")
    known, stored = Knowledge.of(state), state.read(f"batches/{number}")
    review = _review(state, known, stored, ledger.batches[number - 1])
    order = shuffled(ledger.seed, ledger.months_before + number - 1, len(review.vector))[1]
    order = order[distinct_texts(stored["ids"][order])[0]]
    waiting = order[~np.isin(order, list(labels_among(state, stored["ids"], review.keys[review.vector])))]
    rows = choose(known.committee, review, known.beliefs, waiting, budget)
    columns = {
        "id": stored["ids"][rows],
        "label": np.full(len(rows), ""),
        "batch": np.full(len(rows), number),
        "path": stored["paths"][rows],
        "copies": review.copies[review.vector[rows]],
        "chance_of_malware": as_chances(review.odds[review.vector[rows]])[:, 1].astype(float).round(3),
    }
    write_csv(out, columns)
    return f"Wrote {len(rows)} samples of batch {number} to {out}. Fill `label` with {' or '.join(ledger.classes)}."


def _review(state: State, known: Knowledge, stored: dict[str, np.ndarray], scoring: Scoring) -> Review:
    """The batch under the model in use. It is scored again only if it was another that did so."""
    if scoring.model == state.ledger.current and "doubts" in stored:
        return Review(**{key: stored[key] for key in stored.keys() - {"ids", "paths"}}, drift=scoring.drift)
    return replace(Review.of(known.committee, stored["features"]), vector=stored["vector"], copies=stored["copies"])
