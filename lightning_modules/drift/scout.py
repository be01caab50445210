"""Scout: this project's method for keeping a detector current with few labels. `docs/scout.md` explains it."""

from dataclasses import dataclass, field, fields
from itertools import count, takewhile
from typing import Any, ClassVar

import numpy as np

from datamodules.oracle import Labelled, Month
from lightning_modules.classical.committee import Committee, as_chances
from lightning_modules.drift.scouting.alarms import Scored, recent, thresholds
from lightning_modules.drift.scouting.answers import Answers
from lightning_modules.drift.scouting.core import Core
from lightning_modules.drift.scouting.queries import Review, choose
from lightning_modules.drift.scouting.updates import update
from lightning_modules.drift.static import Arrays, Static, Update


@dataclass(kw_only=True)
class Scout(Static):
    """`memory` has the seed, the core, what `bought` lacks of `Answers`, and the `recent` months' scores."""

    needs: ClassVar[str] = "committee"
    detects: ClassVar[bool] = True
    buys_labels: ClassVar[bool] = True
    _scored: tuple[Committee, Review] = field(init=False)

    def begin(self, rng: np.random.Generator) -> None:
        names = [name for name in self.model.arrays if name.startswith("memory/")]
        self.memory = {name.removeprefix("memory/"): self.model.arrays.pop(name) for name in names}

    def chances(self, month: Month) -> np.ndarray:
        self._scored = (model := Committee(self.model.arrays)), (review := Review.of(model, month.features))
        return as_chances(review.odds[review.vector])

    def adapt(self, month: Month, chances: np.ndarray) -> Update:
        (model, review), (core, answers, past) = self._scored, recall(self.memory, self.bought)
        beliefs = answers.beliefs()
        limits, objection = thresholds(past, beliefs, model, core), ""
        self.memory = {name: array for name, array in self.memory.items() if not name.startswith("past")}
        for number, own in enumerate(recent([Scored(review.keys, review.copies, review.odds), *past])):
            self.memory |= {f"past{number}/{name}": array for name, array in vars(own).items()}
        if month.labels_left:
            rows = choose(model, review, beliefs, np.arange(len(chances)), month.labels_left)
            self.bought += month.ask(rows)
            for name in ("priors", "copies"):
                self.memory[name] = np.r_[self.memory[name], getattr(review, name)[review.vector[rows]]]
            beliefs = recall(self.memory, self.bought)[1].beliefs()
            outcome = update(core, beliefs, model.arrays["check_odds"], self.memory["seed"].item())
            if not (objection := outcome.objection):
                self.model.arrays = outcome.model.arrays
        return Update(note=objection and f"not promoted: {objection}", drift=review.drift, thresholds=limits)


def recall(memory: Arrays, bought: Labelled) -> tuple[Core, Answers, list[Scored]]:
    """What a run's memory holds."""

    def group(kind: Any, prefix: str) -> Any:
        return kind(*(memory[f"{prefix}/{own.name}"] for own in fields(kind)))

    past = [group(Scored, f"past{number}") for number in takewhile(lambda n: f"past{n}/keys" in memory, count())]
    return group(Core, "core"), Answers(bought.features, bought.labels, memory["priors"], memory["copies"]), past
