"""The user's own samples that must stay clean."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from datamodules.errors import InputError
from lightning_modules.drift.scout.committee import vectors_of
from malfit.commands.month.inputs import Inputs, or_else
from malfit.commands.month.state import State


def protect(state: State, paths: Sequence[Path], remove: bool, id: str | None, jobs: int | None) -> str:
    """Add samples to the set that no update may start to flag, or remove them. Equal vectors count once."""
    inputs = Inputs.of(state, paths, None, id, jobs)
    keys, first, _ = vectors_of(inputs.scaled)
    if (probabilities := inputs.probabilities) is None:
        probabilities = state.model.result.probabilities(inputs.scaled)
    given = {"keys": keys, "features": inputs.scaled[first], "flagged": probabilities[first, 1] > 0.5}
    given_ids = or_else(inputs.ids, inputs.paths).filter(inputs.read).take(first).combine_chunks()
    old, old_ids = {name: array[:0] for name, array in given.items()}, given_ids[:0]
    if state.ledger.protected:
        old, old_ids = state.read(state.protected_file, *given), state.read_text(state.protected_file, "ids")
    kept, added = ~(np.isin(old["keys"], keys) & remove), ~(np.isin(keys, old["keys"]) | remove)
    if remove and kept.all():
        raise InputError(f"None of these samples is protected.{inputs.unread}")
    if kept.all() and not added.any():
        return f"These samples are protected already.{inputs.unread}"
    arrays = {name: np.concatenate([old[name][kept], given[name][added]]) for name in given}
    state.ledger.protected += 1
    state.write(
        state.protected_file, arrays | {"ids": pa.chunked_array([old_ids.filter(kept), given_ids.filter(added)])}
    )
    flagged = given["flagged"][added].sum()
    change = f"Removed {(~kept).sum()}" if remove else f"Added {added.sum()}"
    already = f" Model {state.ledger.current} flags {flagged} of the new ones already." * bool(flagged)
    return state.commit(f"{change} protected samples, which makes {len(arrays['keys'])}.{inputs.unread}{already}")
