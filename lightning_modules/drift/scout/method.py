"""Scout: this project's method for keeping a detector current with few labels. `docs/scout.md` explains it."""

from dataclasses import dataclass, field, fields
from itertools import count, takewhile
from typing import Any, ClassVar

import numpy as np

from datamodules.oracle import Labelled, Month
from lightning_modules.drift.scout.alarms import Scored, recent, thresholds
from lightning_modules.drift.scout.answers import Answers
from lightning_modules.drift.scout.check import Check, contradictions
from lightning_modules.drift.scout.committee import Committee, as_probabilities
from lightning_modules.drift.scout.coreset import Coreset
from lightning_modules.drift.scout.queries import Review, choose
from lightning_modules.drift.scout.updates import fit_committee
from lightning_modules.drift.static import Arrays, Static, Update


@dataclass(kw_only=True)
class Scout(Static):
    """`memory` has the seed, and what `Memory` holds beyond `queried`."""

    needs = ("committee",)
    detects: ClassVar[bool] = True
    buys_labels: ClassVar[bool] = True
    _scored: tuple[Committee, Review] = field(init=False)

    def begin(self, rng: np.random.Generator) -> None:
        names = [name for name in self.model.arrays if name.startswith("memory/")]
        self.memory = {name.removeprefix("memory/"): self.model.arrays.pop(name) for name in names}

    def score(self, month: Month) -> np.ndarray:
        self._scored = (model := Committee(self.model.arrays)), (review := Review.of(model, month.features))
        return as_probabilities(review.odds[review.vector])

    def adapt(self, month: Month, probabilities: np.ndarray) -> Update:
        (model, review), known = self._scored, Memory.of(self.memory, self.queried)
        beliefs = known.accepted.beliefs()
        limits, objection = thresholds(known.past, beliefs, model, known.core), ""
        self._forget("past")
        for number, own in enumerate(recent([Scored(review.keys, review.copies, review.odds), *known.past])):
            self.memory |= {f"past{number}/{name}": array for name, array in vars(own).items()}
        if month.labels_left:
            rows = choose(model, review, beliefs, np.arange(len(probabilities)), month.labels_left)
            self.queried += month.ask(rows)
            for name in ("priors", "copies"):
                self.memory[name] = np.r_[self.memory[name], getattr(review, name)[review.vector[rows]]]
            self.memory["rounds"] = np.r_[known.rounds, np.full(len(rows), month.number)]
            if objection := self._update(month.number):
                self.memory["aside"] = np.array([*known.aside, month.number])
        return Update(note=objection and f"not promoted: {objection}", drift=review.drift, thresholds=limits)

    def _update(self, number: int) -> str:
        """Learn from this month's answers, or return the objection."""
        (standing, review), known = self._scored, Memory.of(self.memory, self.queried)
        if refused := contradictions(known.answers, known.rounds, [number], known.aside):
            return refused[number]
        beliefs, best = known.accepted.beliefs(), known.best or standing
        check = Check(known.core, standing, best, beliefs, known.answers[known.rounds == number], review.features)
        candidate = fit_committee(known.core, beliefs, self.memory["seed"].item())
        if not (objection := check.objection(candidate)):
            self.model.arrays = candidate.arrays
            self._forget("best/")
            if not check.is_best(candidate):
                self.memory |= {f"best/{name}": array for name, array in best.arrays.items()}
        return objection

    def _forget(self, prefix: str) -> None:
        self.memory = {name: array for name, array in self.memory.items() if not name.startswith(prefix)}


@dataclass(frozen=True)
class Memory:
    """What a run of scout remembers.

    Attributes:
        rounds: The month of each answer, or -1 for one from a release that did not record it.
        aside: The months whose answers failed the check.
        past: The `recent` months' scores.
        best: The best model so far, unless that is the one in use.
    """

    core: Coreset
    answers: Answers
    rounds: np.ndarray
    aside: list[int]
    past: list[Scored]
    best: Committee | None

    @classmethod
    def of(cls, memory: Arrays, queried: Labelled) -> "Memory":
        def group(kind: Any, prefix: str) -> Any:
            return kind(*(memory[f"{prefix}/{own.name}"] for own in fields(kind)))

        best = {name.removeprefix("best/"): array for name, array in memory.items() if name.startswith("best/")}
        return cls(
            group(Coreset, "core"),
            Answers(queried.features, queried.labels, memory["priors"], memory["copies"]),
            memory.get("rounds", np.full(len(queried), -1)),
            memory.get("aside", np.empty(0)).tolist(),
            [group(Scored, f"past{number}") for number in takewhile(lambda n: f"past{n}/keys" in memory, count())],
            Committee(best) if best else None,
        )

    @property
    def accepted(self) -> Answers:
        return self.answers[~np.isin(self.rounds, self.aside)]
