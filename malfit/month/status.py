"""What a state folder has been through."""

from pathlib import Path
from typing import Any

import numpy as np

from datamodules.csv_files import write_csv
from datamodules.errors import InputError
from datamodules.inert import drawable
from lightning_modules.classical.committee import as_chances
from lightning_modules.drift.scouting.alarms import RATES
from lightning_modules.drift.scouting.updates import USUAL_DRIFT
from malfit.month.knowledge import Knowledge, answered, scored
from malfit.month.state import State


def status(state: State, out: Path | None) -> str:
    """The model in use, and a line for each batch. `out` gets those lines as a table or a plot."""
    if out and out.suffix.lower() != ".png":
        if out.suffix.lower() != ".csv":
            raise InputError(f"{out} must end in .csv, for a table, or in .png, for a plot.")
        state.check_target(out, "batch,name,", "answered")
    ledger, known, labels = state.ledger, Knowledge.of(state), [own[-1] for own in answered(state).values()]
    waiting = len(ledger.imports) - ledger.models[ledger.current].imports
    lines = [
        f"Model {ledger.current} is in use: {state.model_folder(ledger.current)}",
        f"{len(labels)} answers are imported, of which {sum(labels)} say malware."
        + f" The model is older than {waiting} of the {len(ledger.imports)} imports." * bool(waiting),
    ]
    if not known.beliefs.are_reliable:
        lines.append(f"Answers on equal rows disagree as if {known.beliefs.error:.0%} of them were wrong.")
    if not (rows := [_line(state, known, 1 + number) for number in range(len(ledger.batches))]):
        return "\n".join([*lines, "No batch has been scored."])
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    if out:
        (_plot if out.suffix.lower() == ".png" else write_csv)(out, columns)
    cells = [[key, *map(_shown, column)] for key, column in columns.items()]
    padded = ([cell.rjust(max(map(len, column))) for cell in column] for column in cells)
    legend = f"Drift is about {USUAL_DRIFT:.0%} for rows like the first ones. fpr is estimated from scores and answers."
    return "\n".join([*lines, "", *map("  ".join, zip(*padded, strict=True)), "", legend])


def history(state: State) -> str:
    """Every step that changed the folder."""
    return "\n".join(f"{time}  {message}" for time, message in state.ledger.events)


def _line(state: State, known: Knowledge, number: int) -> dict[str, Any]:
    batch, month = state.ledger.batches[number - 1], scored(state, number)
    line = {"batch": number} | {key: getattr(batch, key) for key in ("name", "model", "samples", "flagged", "drift")}
    line["answered"], benign = int(np.isin(month.keys, known.beliefs.keys).sum()), month.benign(known.beliefs)
    for rate in RATES:
        above, is_set = as_chances(month.odds)[:, 1] > batch.thresholds.get(rate, 1), rate in batch.thresholds
        line[f"alarms_at_{rate}"] = int(month.copies[above].sum()) if is_set else None
        line[f"fpr_at_{rate}"] = float(benign[above].sum() / benign.sum()) if is_set and benign.sum() else None
    return line


def _shown(cell: object) -> str:
    return "-" if cell is None else f"{cell:.2%}" if isinstance(cell, float) else drawable(cell)


def _plot(out: Path, columns: dict[str, list[Any]]) -> None:
    from callbacks.drawing import save
    from callbacks.month_plots import by_batch

    shares = {"flagged": np.divide(columns["flagged"], columns["samples"]), "drift": np.array(columns["drift"])}
    save(out, by_batch(list(map(drawable, columns["name"])), shares))
