"""What a state folder has been through."""

from pathlib import Path
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.io.csv_files import write_csv
from datamodules.io.escaping import drawable
from datamodules.io.outputs import check_output, output
from lightning_modules.drift.scout.alarms import RATES
from lightning_modules.drift.scout.committee import as_probabilities
from lightning_modules.drift.scout.updates import USUAL_DRIFT
from malfit.commands.month.folder_state import FolderState, scored
from malfit.commands.month.state import Scoring, State

_KINDS = {".csv": "a state folder's status", ".png": "a plot of a state folder's status"}
_UNUSUAL = 0.1  # Of the samples that would usually be benign.


def status(state: State, out: Path | None) -> str:
    """The model in use, and a line for each batch. `out` gets those lines as a table or a plot."""
    if out:
        if out.suffix.lower() not in _KINDS:
            raise InputError(f"{out} must end in .csv, for a table, or in .png, for a plot.")
        check_output(out, _KINDS[out.suffix.lower()])
    ledger, scout = state.ledger, FolderState(state)
    latest = [history[-1] for history in scout.lines.values()]
    waiting = len(ledger.imports) - ledger.models[ledger.current].imports
    lines = [
        f"Model {ledger.current} is in use: {state.model_folder(ledger.current)}",
        f"{len(latest)} answers are imported, of which {sum(line.label for line in latest)} say malware."
        + f" The model is older than {waiting} of the {len(ledger.imports)} imports." * bool(waiting),
    ]
    if aside := [ledger.rounds[line.round].file for line in latest if line.round not in scout.counted]:
        lines.append(f"{len(aside)} of them fail the check and do not count, from {', '.join(dict.fromkeys(aside))}.")
    if ledger.protected:
        lines.append(f"{len(state.read(state.protected_file, 'keys')['keys'])} samples are protected.")
    if not scout.posteriors.are_reliable:
        lines.append(f"Answers on equal rows disagree as if {scout.posteriors.error:.0%} of them were wrong.")
    if not (rows := [_line(state, scout, 1 + number) for number in range(len(ledger.batches))]):
        return "\n".join([*lines, "No batch has been scored."])
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    if out:
        with output(out, _KINDS[out.suffix.lower()]) as draft:
            (_plot if out.suffix.lower() == ".png" else write_csv)(draft, columns)
    cells = [[key, *map(_shown, column)] for key, column in columns.items()]
    padded = ([cell.rjust(max(map(len, column))) for cell in column] for column in cells)
    legend = f"Drift is about {USUAL_DRIFT:.0%} for rows like the first ones. fpr is estimated from scores and answers."
    if unusual := [str(number) for number, batch in enumerate(ledger.batches, 1) if _is_unusual(scout, batch)]:
        legend += (
            f"\nThere is no estimate for batch {', '.join(unusual)}: far more is flagged than the "
            f"{_usual_share(scout):.0%} of malware in the first rows. "
            "Scores cannot tell more malware from false alarms, so check some of the flagged samples."
        )
    return "\n".join([*lines, "", *map("  ".join, zip(*padded, strict=True)), "", legend])


def history(state: State) -> str:
    """Every step that changed the folder."""
    return "\n".join(f"{time}  {message}" for time, message in state.ledger.events)


def _line(state: State, scout: FolderState, number: int) -> dict[str, Any]:
    batch, month = state.ledger.batches[number - 1], scored(state, number)
    line = {"batch": number} | {key: getattr(batch, key) for key in ("name", "model", "samples", "flagged", "drift")}
    line["answered"], benign = int(np.isin(month.keys, scout.posteriors.keys).sum()), month.benign(scout.posteriors)
    is_known = benign.sum() and not _is_unusual(scout, batch)
    for rate in RATES:
        above, is_set = as_probabilities(month.logits)[:, 1] > batch.thresholds.get(rate, 1), rate in batch.thresholds
        line[f"alarms_at_{rate}"] = int(month.copies[above].sum()) if is_set else None
        line[f"fpr_at_{rate}"] = float(benign[above].sum() / benign.sum()) if is_set and is_known else None
    return line


def _usual_share(scout: FolderState) -> float:
    coreset = scout.coreset
    return float(np.mean(coreset.check_labels if len(coreset.check_labels) else coreset.logits > 0))


def _is_unusual(scout: FolderState, batch: Scoring) -> bool:
    """Whether too much is flagged to rely on the model's own scores, as an estimate of false positives must."""
    usual = _usual_share(scout)
    margin = 2 * (usual * (1 - usual) / batch.samples) ** 0.5
    return batch.flagged / batch.samples > usual + _UNUSUAL * (1 - usual) + margin


def _shown(cell: object) -> str:
    return "-" if cell is None else f"{cell:.2%}" if isinstance(cell, float) else drawable(cell)


def _plot(out: Path, columns: dict[str, list[Any]]) -> None:
    from malfit.training.results.drawing import save
    from malfit.training.results.month_plots import by_batch

    shares = {"flagged": np.divide(columns["flagged"], columns["samples"]), "drift": np.array(columns["drift"])}
    save(out, by_batch(list(map(drawable, columns["name"])), shares))
