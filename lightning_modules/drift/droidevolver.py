"""DroidEvolver (Xu et al., 2019) and DroidEvolver++ (Kan et al., 2021).

A month is scored with the pool frozen, and then streamed through it. DroidEvolver++ follows ADAPT's
re-implementation, but keeps the majority vote for its predictions and LIBOL's learners without a bias.
"""

from typing import Annotated

import numpy as np

from datamodules.constraints import Range, Share, configurable
from datamodules.errors import InputError, check_number
from datamodules.oracle import Month
from lightning_modules.classical.pool import LEARNERS, RDA, compiled, judge, score_row, scores, step
from lightning_modules.drift.static import Static, Update


@configurable
class DroidEvolver(Static):
    """Each row replaces a random entry of the buffer. If some learners are young, the aged take a step on its label."""

    low: Share = 0.3
    high: Share = 0.7
    buffer_rows: Annotated[int, Range(1, 10**6)] = 500
    updates: bool = True

    needs, detects = ("pool",), True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("method.high", self.high, self.low, 1)

    def begin(self, rng: np.random.Generator) -> None:
        self._fill(self.initial.features[rng.integers(len(self.initial), size=self.buffer_rows)], votes=False)

    def _fill(self, rows: np.ndarray, votes: bool) -> None:
        buffer = np.ascontiguousarray(scores(self.model.arrays, rows).T)
        self.model.arrays |= {"buffer": buffer, "rule": np.array([self.low, self.high, votes], float)}
        self.memory["columns"] = np.ascontiguousarray(rows.T if votes else rows.T[:0])

    def slots(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Rows x 2: the entry that each row replaces if most learners call it benign, and if they call it malware."""
        return rng.integers(self.buffer_rows, size=(count, 1)).repeat(2, 1)

    def adapt(self, month: Month, probabilities: np.ndarray) -> Update:
        if not self.updates:
            return Update()
        pool = (self.model.arrays[name] for name in ("vectors", "counts", "buffer", "rule"))
        return Update(stream(*pool, self.memory["columns"], month.features, self.slots(len(probabilities), month.rng)))


@configurable
class DroidEvolverPlus(DroidEvolver):
    """A vote, no upper threshold, a buffer with a fixed share of malware, and its scores refreshed after each step."""

    low: Share = 0.019
    high: Share = 1.0
    malware_share: Share = 0.41
    buffer_rows: Annotated[int, Range(1, 10**6)] = 3000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._malware = int(self.malware_share * self.buffer_rows)
        if not 0 < self._malware < self.buffer_rows:
            raise InputError("method.malware_share and method.buffer_rows must leave room for both classes.")

    def begin(self, rng: np.random.Generator) -> None:
        sizes = {1: self._malware, 0: self.buffer_rows - self._malware}
        rows = [rng.choice(np.flatnonzero(self.initial.labels == label), size) for label, size in sizes.items()]
        self._fill(self.initial.features[np.concatenate(rows)], votes=True)

    def slots(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers([self._malware, 0], [self.buffer_rows, self._malware], (count, 2))


@compiled
def stream(
    vectors: np.ndarray,
    counts: np.ndarray,
    buffer: np.ndarray,
    rule: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
) -> int:
    """Update the pool in place, and return how many rows were used as pseudo-labels.

    `columns` is the buffered rows, transposed, or empty if scores are not refreshed. A step changes few
    weights of a sparse row, so refreshing adds just those columns.
    """
    taught = 0
    for i in range(len(rows)):
        row, used = rows[i], np.flatnonzero(rows[i])
        row_scores = score_row(vectors, counts, row, used)
        slot = slots[i, int(2 * (row_scores > 0).sum() > LEARNERS)]
        buffer[:, slot] = row_scores
        for column in range(len(columns)):
            columns[column, slot] = row[column]
        malware, young = judge(row_scores, buffer, rule, 0)
        if young.all() or not young.any():
            continue
        taught += 1
        for learner in np.flatnonzero(~young):
            before, past = counts[learner], buffer[learner]
            change = step(vectors, counts, learner, row, used, 1 if malware > 0.5 else -1, row_scores[learner])
            if len(columns):
                if learner == RDA:
                    past *= before / counts[learner]
                    change = change / counts[learner]
                for k in range(len(change)):
                    cells = columns[used[k]]
                    for j in range(len(past)):
                        past[j] += change[k] * cells[j]
    return taught
