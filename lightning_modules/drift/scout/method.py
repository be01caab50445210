"""Scout: this project's method for keeping a detector current with few labels. `docs/scout.md` explains it."""

import time

import numpy as np

from datamodules.constraints import configurable
from datamodules.oracle import Month
from lightning_modules.drift.scout.alarms import Scored, recent
from lightning_modules.drift.scout.answers import Answers
from lightning_modules.drift.scout.check import contradictions
from lightning_modules.drift.scout.committee import Committee
from lightning_modules.drift.scout.coreset import choose_coreset
from lightning_modules.drift.scout.state import RunState
from lightning_modules.drift.scout.updates import fit_committee
from lightning_modules.drift.static import Static, Update
from lightning_modules.saved.fit_result import FitResult


class FirstCommittee:
    """The first model of `scout`."""

    provides = "committee"

    def fit(
        self, features: np.ndarray, given: np.ndarray, classes: int, seed: int, trusted: np.ndarray | None = None
    ) -> FitResult:
        start = time.perf_counter()
        coreset, malware = choose_coreset(features, given, np.random.default_rng(seed), trusted)
        arrays, opinion = fit_committee(coreset, None, seed).arrays, np.stack([1 - malware, malware], 1, dtype="f4")
        memory = RunState.first(seed, coreset, features[:0], given[:0]).memory()
        timing = {"train_seconds": time.perf_counter() - start}
        return FitResult("committee", {}, arrays, opinion, timing, memory=memory)


@configurable
class Scout(Static):
    """Takes `ScoutState`'s steps, with the oracle as its analyst. `memory` is that of a `RunState`."""

    needs, detects, buys_labels = ("committee",), True, True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._state: RunState | None = None

    def begin(self, rng: np.random.Generator) -> None:
        self.memory, self._state = self.model.memory, None

    def score(self, month: Month) -> np.ndarray:
        if self._state is None:
            self._state = RunState.of(self.memory | vars(self.queried))
            self._state.committee = Committee(self.model.arrays)
        self._review, self._thresholds = self._state.score(month.features)
        return self._review.probabilities()

    def adapt(self, month: Month, probabilities: np.ndarray) -> Update:
        assert self._state
        state, review = self._state, self._review
        state.past = recent([Scored(review.keys, review.copies, review.logits), *state.past])
        if objection := self._update(state, month) if month.labels_left else "":
            state.aside.append(month.number)
        self.model.arrays, self.memory = state.committee.arrays, state.memory()
        return Update(note=objection and f"not promoted: {objection}", drift=review.drift, thresholds=self._thresholds)

    def _update(self, state: RunState, month: Month) -> str:
        """Query, and learn from the answers or return the objection."""
        review = self._review
        rows = state.choose(review, np.arange(len(review.vector)), month.labels_left)
        answered, vectors = month.ask(rows), review.vector[rows]
        new = Answers(answered.features, answered.labels, review.priors[vectors], review.copies[vectors])
        self.queried += answered
        state.answers, state.rounds = state.answers + new, np.r_[state.rounds, np.full(len(rows), month.number)]
        if refused := contradictions(state.answers, state.rounds, [month.number], state.aside):
            return refused[month.number]
        check = state.check_update(state.posteriors, new, review.features)
        if not (objection := check.objection()):
            state.committee, state.earlier_best = check.candidate, None if check.is_best() else state.best
        return objection
