"""What a state folder holds, in the terms of scout's steps."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from datamodules.oracle import Labelled
from lightning_modules.classical.committee import Committee
from lightning_modules.drift.scout import recall
from lightning_modules.drift.scouting.alarms import Scored, recent
from lightning_modules.drift.scouting.answers import Answers, Beliefs
from lightning_modules.drift.scouting.core import Core
from malfit.month.state import State

WITHDRAWN = -1
Sample = tuple[str, int]  # An id, and the key of its vector: row numbers, for one, serve as ids in many batches.


@dataclass(frozen=True)
class Knowledge:
    """`past` is the `recent` months, and `standing_odds` the trusted rows' under the model in use."""

    committee: Committee
    core: Core
    beliefs: Beliefs
    past: list[Scored]
    standing_odds: np.ndarray

    @classmethod
    def of(cls, state: State) -> "Knowledge":
        start, imports = state.read("start"), _imports(state)
        core, first, past = recall(start, Labelled(start["features"], start["labels"], start["labels"]))
        kept = [own[-1][1] for own in _replayed(imports).values()]
        answers = dict(vars(first))
        for name in answers if kept else []:
            answers[name] = np.concatenate([answers[name], np.concatenate([own[name] for own in imports])[kept]])
        past = recent(chain((scored(state, number) for number in range(len(state.ledger.batches), 0, -1)), past))
        committee = Committee(state.guide.arrays)
        odds = start["first_odds"] if state.is_guided else committee.arrays["check_odds"]
        return cls(committee, core, Answers(**answers).beliefs(), past, odds)


def scored(state: State, batch: int) -> Scored:
    return Scored(**state.read(f"batches/{batch}", "keys", "copies", "odds"))


def answered(state: State) -> dict[Sample, list[int]]:
    """Each answered sample's labels: those that were corrected, and last the present one."""
    imports = _imports(state, "ids", "keys", "labels")
    return {sample: [label for label, _ in own] for sample, own in _replayed(imports).items()}


def labels_among(state: State, ids: np.ndarray, keys: np.ndarray) -> dict[int, int]:
    """The present label of each of these rows that has an answer."""
    done = answered(state)
    rows = np.flatnonzero(np.isin(keys, np.array([key for _, key in done], np.uint64))).tolist()
    return {row: own[-1] for row in rows if (own := done.get((ids[row], int(keys[row]))))}


def _imports(state: State, *keys: str) -> list[dict[str, np.ndarray]]:
    return [state.read(f"answers/{1 + number}", *keys) for number in range(len(state.ledger.imports))]


def _replayed(imports: list[dict[str, np.ndarray]]) -> dict[Sample, list[tuple[int, int]]]:
    """Each sample's labels, with their lines' places among all imports. `WITHDRAWN` takes back the last one."""
    found: dict[Sample, list[tuple[int, int]]] = {}
    lines = (zip(*(own[key].tolist() for key in ("ids", "keys", "labels")), strict=True) for own in imports)
    for place, (id, key, label) in enumerate(chain.from_iterable(lines)):
        before = found.get((id, key), [])
        found[id, key] = before[:-1] if label == WITHDRAWN else [*before, (label, place)]
    return {sample: own for sample, own in found.items() if own}
