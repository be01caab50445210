"""What a state folder holds, in the terms of scout's steps."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lightning_modules.drift.scout.alarms import Scored, recent
from lightning_modules.drift.scout.answers import Answers, LabelPosteriors
from lightning_modules.drift.scout.check import contradictions
from lightning_modules.drift.scout.committee import Committee
from lightning_modules.drift.scout.coreset import Coreset
from lightning_modules.drift.scout.state import RunState, ScoutState, restored
from lightning_modules.saved import upgrade
from lightning_modules.saved.store import load_model
from malfit.commands.month.state import State

WITHDRAWN = -1
Sample = tuple[str, int]  # An id, and the key of its vector: row numbers, for one, serve as ids in many batches.


class Line(NamedTuple):
    """An imported answer, with its place among the lines of all imports."""

    label: int
    round: int
    place: int


@dataclass
class FolderState(ScoutState):
    """Each part is read when it is first needed. The starting run's months are the rounds below 0."""

    state: State

    def __post_init__(self) -> None:
        self.seed = self.state.ledger.seed

    @cached_property
    def coreset(self) -> Coreset:  # type: ignore[override]
        return self.start.coreset

    @cached_property
    def committee(self) -> Committee:  # type: ignore[override]
        """The one in use, or its guide."""
        return self._committee(self.state.ledger.current, self.state.guide.arrays)

    @cached_property
    def best(self) -> Committee:  # type: ignore[override]
        ledger = self.state.ledger
        if not (number := ledger.best) and self.start.earlier_best:
            return self.start.earlier_best
        if number == ledger.current:
            return self.committee
        folder = self.state.model_folder("guide" if ledger.guided and not number else number)
        return self._committee(number, load_model(folder).arrays)

    @cached_property
    def start(self) -> RunState:
        return RunState.of(self.state.read("start"))

    @cached_property
    def past(self) -> list[Scored]:  # type: ignore[override]
        numbers = range(len(self.state.ledger.batches), 0, -1)
        return recent(chain((scored(self.state, number) for number in numbers), self.start.past))

    @cached_property
    def lines(self) -> dict[Sample, list[Line]]:
        """Each answered sample's labels: those that were corrected, and last the present one."""
        lines: dict[Sample, list[Line]] = {}
        places = count()
        for number in range(len(self.state.ledger.imports)):
            answers = self.state.read(name := f"answers/{1 + number}", "keys", "labels", optional=["rounds"])
            samples = zip(self.state.read_text(name, "ids").to_pylist(), answers["keys"].tolist(), strict=True)
            imported = map(Line, answers["labels"].tolist(), upgrade.answer_rounds(answers, number).tolist(), places)
            for sample, line in zip(samples, imported, strict=True):
                before = lines.get(sample, [])
                lines[sample] = before[:-1] if line.label == WITHDRAWN else [*before, line]
        return {sample: history for sample, history in lines.items() if history}

    @cached_property
    def contradicted(self) -> dict[int, str]:
        """The new rounds that the next update will set aside for contradicting the model, each with the reason."""
        if not (new := self.state.ledger.rounds_that_are("new")):
            return {}
        lines = [line for history in self.lines.values() for line in {line.round: line for line in history}.values()]
        shift = self.state.ledger.months_before
        rounds = np.r_[self.start.rounds - shift, np.array([line.round for line in lines], int)]
        aside = [*(number - shift for number in self.start.aside), *self.state.ledger.rounds_that_are("set aside")]
        return contradictions(self.start.answers + self._answers(lines), rounds, new, aside)

    @cached_property
    def counted(self) -> set[int]:
        """The rounds that count for verdicts, thresholds and queries."""
        return set(self.state.ledger.rounds_that_are("accepted", "new")) - set(self.contradicted)

    @cached_property
    def posteriors(self) -> LabelPosteriors:  # type: ignore[override]
        return self.posteriors_from(self.counted)

    def posteriors_from(self, rounds: Collection[int]) -> LabelPosteriors:
        """Of the starting run's accepted answers and these rounds."""
        return (self.start.accepted + self.answers_of(rounds)).posteriors()

    def answers_of(self, rounds: Collection[int]) -> Answers:
        return self._answers(list(self._latest(rounds).values()))

    def labels_among(self, ids: pa.Array, keys: np.ndarray) -> dict[int, int]:
        """The label of each of these rows that has an answer which counts."""
        done = self._latest(self.counted)
        rows = np.flatnonzero(np.isin(keys, np.array([key for _, key in done], np.uint64)))
        samples = zip(ids.take(rows).to_pylist(), keys[rows].tolist(), strict=True)
        return {row: done[sample].label for row, sample in zip(rows.tolist(), samples, strict=True) if sample in done}

    def _latest(self, rounds: Collection[int]) -> dict[Sample, Line]:
        return {sample: line for sample, history in self.lines.items() for line in history if line.round in rounds}

    def _answers(self, lines: list[Line]) -> Answers:
        return self._imported[np.array([line.place for line in lines], int)]

    @cached_property
    def _imported(self) -> Answers:
        first = vars(self.start.answers[:0])
        parts = [self.state.read(f"answers/{1 + n}", *first) for n in range(len(self.state.ledger.imports))]
        return Answers(**{name: np.concatenate([part[name] for part in [first, *parts]]) for name in first})

    def _committee(self, number: int, arrays: Mapping[str, np.ndarray]) -> Committee:
        """On the trusted rows, another method's model 0 speaks for itself."""
        committee = Committee(arrays)
        if self.state.ledger.guided and not number:
            committee.trusted_logits = self.state.read("start", "first_odds")["first_odds"]
        return committee


def scored(state: State, batch: int) -> Scored:
    return restored(Scored, state.read(f"batches/{batch}", "keys", "copies", "odds"))
