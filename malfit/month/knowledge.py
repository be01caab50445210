"""What a state folder holds, in the terms of scout's steps."""

from dataclasses import dataclass

import numpy as np

from datamodules.oracle import Labelled
from lightning_modules.classical.committee import Committee
from lightning_modules.drift.scout import recall
from lightning_modules.drift.scouting.alarms import RECENT_MONTHS, Scored
from lightning_modules.drift.scouting.answers import Answers, Beliefs
from lightning_modules.drift.scouting.core import Core
from malfit.month.state import State

WITHDRAWN = -1
Sample = tuple[str, int]  # An id, and the key of its vector: row numbers, for one, serve as ids in many batches.


@dataclass(frozen=True)
class Knowledge:
    """`past` is the last months that were scored, and `standing_odds` the trusted rows' under the model in use."""

    committee: Committee
    core: Core
    beliefs: Beliefs
    past: list[Scored]
    standing_odds: np.ndarray

    @classmethod
    def of(cls, state: State) -> "Knowledge":
        start, imports = state.read("start"), _imports(state)
        core, first, past = recall(start, Labelled(start["features"], start["labels"], start["labels"]))
        kept = [place for label, place in _latest(imports).values() if label != WITHDRAWN]
        answers = dict(vars(first))
        for name in answers if kept else []:
            answers[name] = np.concatenate([answers[name], np.concatenate([own[name] for own in imports])[kept]])
        past += [scored(state, number) for number in range(1, 1 + len(state.ledger.batches))[-RECENT_MONTHS:]]
        committee = Committee(state.guide.arrays)
        odds = start["first_odds"] if state.is_guided else committee.arrays["check_odds"]
        return cls(committee, core, Answers(**answers).beliefs(), past, odds)


def scored(state: State, batch: int) -> Scored:
    return Scored(**state.read(f"batches/{batch}", "keys", "copies", "odds"))


def answered(state: State) -> dict[Sample, int]:
    """Each answered sample's present label."""
    imports = _imports(state, "ids", "keys", "labels")
    return {sample: label for sample, (label, _) in _latest(imports).items() if label != WITHDRAWN}


def _imports(state: State, *keys: str) -> list[dict[str, np.ndarray]]:
    return [state.read(f"answers/{1 + number}", *keys) for number in range(len(state.ledger.imports))]


def _latest(imports: list[dict[str, np.ndarray]]) -> dict[Sample, tuple[int, int]]:
    """Each sample's last label, and that line's place among all the imports' lines."""
    lines = (zip(*(own[key].tolist() for key in ("ids", "keys", "labels")), strict=True) for own in imports)
    return {(id, key): (label, place) for place, (id, key, label) in enumerate(line for own in lines for line in own)}
