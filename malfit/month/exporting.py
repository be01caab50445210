"""Exporting the rows of a batch that are worth an analyst's time."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.files import write_csv
from datamodules.oracle import shuffled
from lightning_modules.classical.committee import as_chances
from lightning_modules.drift.scouting.queries import Review, choose
from malfit.month.knowledge import Knowledge, answered
from malfit.month.state import State


def export(state: State, out: Path, budget: int, batch: int | None) -> str:
    """Write the queries. Samples that have an answer are left out."""
    ledger, number = state.ledger, batch or len(state.ledger.batches)
    if not 0 < number <= len(ledger.batches):
        raise InputError(
            f"{len(ledger.batches)} batches are scored. Run `malfit month score` first, or name one of them."
        )
    state.check_target(out, "")
    known, stored, done = Knowledge.of(state), state.read(f"batches/{number}"), answered(state)
    review = replace(Review.of(known.committee, stored["features"]), vector=stored["vector"], copies=stored["copies"])
    order = shuffled(ledger.seed, ledger.months_before + number - 1, len(review.vector))[1]
    samples = zip(stored["ids"][order].tolist(), review.keys[review.vector[order]].tolist(), strict=True)
    waiting = {sample: row for sample, row in zip(samples, order.tolist(), strict=True) if sample not in done}
    rows = choose(known.committee, review, known.beliefs, np.array(list(waiting.values()), int), budget)
    columns = {
        "id": stored["ids"][rows],
        "label": np.full(len(rows), ""),
        "batch": np.full(len(rows), number),
        "path": stored["paths"][rows],
        "copies": review.copies[review.vector[rows]],
        "chance_of_malware": as_chances(review.odds[review.vector[rows]])[:, 1].astype(float).round(3),
    }
    write_csv(out, {key: column.tolist() for key, column in columns.items()})
    return f"Wrote {len(rows)} samples of batch {number} to {out}. Fill `label` with {' or '.join(ledger.classes)}."
