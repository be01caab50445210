"""Scout's month, for `method=scout` and for `malfit month`: score, set thresholds, choose queries, and update."""

from dataclasses import dataclass, field, fields
from itertools import count, takewhile
from typing import Any

import numpy as np

from lightning_modules.drift.scout import alarms, queries
from lightning_modules.drift.scout.alarms import Scored
from lightning_modules.drift.scout.answers import Answers, LabelPosteriors
from lightning_modules.drift.scout.check import Check
from lightning_modules.drift.scout.committee import Committee
from lightning_modules.drift.scout.coreset import Coreset
from lightning_modules.drift.scout.queries import Review
from lightning_modules.drift.scout.updates import fit_committee
from lightning_modules.saved import upgrade
from lightning_modules.saved.fit_result import Arrays

_STORED_NAMES = {"logits": "odds", "uncertainty": "doubts"}


class ScoutState:
    """The steps of a month. A subclass keeps what they need.

    Attributes:
        committee, best: The model in use, and the one that updates are judged against.
        posteriors: Of the answers that count.
        past: The `recent` months' scores.
    """

    seed: int
    coreset: Coreset
    committee: Committee
    best: Committee
    posteriors: LabelPosteriors
    past: list[Scored]

    def score(self, features: np.ndarray) -> tuple[Review, dict[str, float]]:
        """A month's scaled rows under the model in use, and the thresholds that the earlier months have fixed."""
        limits = alarms.thresholds(self.past, self.posteriors, self.committee, self.coreset)
        return Review.of(self.committee, features), limits

    def choose(self, review: Review, rows: np.ndarray, budget: int) -> np.ndarray:
        """Which of these rows to query."""
        return queries.choose(self.committee, review, self.posteriors, rows, budget)

    def check_update(self, posteriors: LabelPosteriors, new: Answers, recent: np.ndarray) -> Check:
        """Fit a candidate. `Check` describes the arguments."""
        candidate = fit_committee(self.coreset, posteriors, self.seed)
        return Check(self.coreset, candidate, self.committee, self.best, posteriors, new, recent)


@dataclass
class RunState(ScoutState):
    """What a run of scout remembers, which is also what a state folder starts from.

    Attributes:
        rounds: The month of each answer, or -1 where that is not known.
        aside: The months whose answers failed the check.
        earlier_best: The best model so far, unless that is the one in use.
    """

    seed: int
    coreset: Coreset
    answers: Answers
    rounds: np.ndarray
    aside: list[int] = field(default_factory=list)
    past: list[Scored] = field(default_factory=list)
    earlier_best: Committee | None = None

    @classmethod
    def first(cls, seed: int, coreset: Coreset, features: np.ndarray, labels: np.ndarray) -> "RunState":
        """Before scout's first month, with the rows that another method has queried."""
        answers = Answers(features, labels, np.zeros(len(labels)), np.ones(len(labels), int))
        return cls(seed, coreset, answers, np.full(len(labels), -1))

    @classmethod
    def of(cls, arrays: Arrays) -> "RunState":
        """From `memory()`, with the `features` and `labels` of the queried rows."""
        best = {name.removeprefix("best/"): array for name, array in arrays.items() if name.startswith("best/")}
        months = takewhile(lambda prefix: f"{prefix}keys" in arrays, map("past{}/".format, count()))
        return cls(
            arrays["seed"].item(),
            restored(Coreset, arrays, "core/"),
            restored(Answers, arrays),
            upgrade.answer_rounds(arrays, -1),
            arrays.get("aside", np.empty(0)).tolist(),
            [restored(Scored, arrays, prefix) for prefix in months],
            Committee(best) if best else None,
        )

    def memory(self) -> Arrays:
        """All but the model in use and the queried rows, which every monthly run stores."""
        arrays = stored(self.coreset, "core/") | {"seed": np.array([self.seed]), "aside": np.array(self.aside, int)}
        arrays |= {"priors": self.answers.priors, "copies": self.answers.copies, "rounds": self.rounds}
        for number, month in enumerate(self.past):
            arrays |= stored(month, f"past{number}/")
        best = self.earlier_best.arrays if self.earlier_best else {}
        return arrays | {f"best/{name}": array for name, array in best.items()}

    @property
    def accepted(self) -> Answers:
        return self.answers[~np.isin(self.rounds, self.aside)]

    @property
    def posteriors(self) -> LabelPosteriors:  # type: ignore[override]
        return self.accepted.posteriors()

    @property
    def best(self) -> Committee:  # type: ignore[override]
        return self.earlier_best or self.committee


def stored(record: Any, prefix: str = "") -> Arrays:
    """A dataclass's arrays, under the names that they have in files."""
    arrays = {name: value for name, value in vars(record).items() if isinstance(value, np.ndarray)}
    return {prefix + _STORED_NAMES.get(name, name): array for name, array in arrays.items()}


def restored(kind: Any, arrays: dict[str, Any], prefix: str = "") -> Any:
    """The dataclass of that kind which was `stored`."""
    return kind(*(arrays[prefix + _STORED_NAMES.get(part.name, part.name)] for part in fields(kind)))
