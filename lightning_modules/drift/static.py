"""The model that never changes, and the base class of every monthly method."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from datamodules.constraints import check_fields, configurable
from datamodules.oracle import Labelled, Month

Arrays = dict[str, np.ndarray]


class Detector(Protocol):
    """A trained model that can change. `arrays` are those of its saved form, and setting them replaces it."""

    kind: str
    arrays: Arrays

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """Rows x classes probabilities for scaled features."""


@dataclass(frozen=True)
class Update:
    """What a month's adaptation did: the pseudo-labels that it kept, and a few words for the log.

    A method may add a measure of the month's drift, and the thresholds that it had fixed for rates of false positives.
    """

    pseudo_labels: int = 0
    note: str = ""
    drift: float | None = None
    thresholds: dict[str, float] = field(default_factory=dict)


@configurable
class Static:
    """A method's fields are its settings. It overrides `adapt`, and keeps all its state in the attributes below.

    Attributes:
        relabel: Whether updates take the first model's labels for the initial rows. auto: if its learner `relabels`.
        needs: The kinds of first model that it can adapt, as a learner `provides` them.
        detects: Whether it needs two classes, of which the second is malware.
        buys_labels: Whether it asks the oracle, and so takes `labels_per_month`.
        needs_labels: Whether it learns from nothing else.
        model: The `Detector`.
        initial, queried: The first training rows, and those that the oracle has labelled since.
        memory: Anything else that a resumed run needs.
    """

    relabel: Literal["auto", True, False] = "auto"

    needs: ClassVar[tuple[str, ...]] = ("network", "classical")
    detects: ClassVar[bool] = False
    buys_labels: ClassVar[bool] = False
    needs_labels: ClassVar[bool] = False
    model: Any = field(init=False)
    initial: Labelled = field(init=False)
    queried: Labelled = field(init=False)
    memory: Arrays = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        check_fields(self, "method")

    def start(self, initial: Labelled, seed: int, trusted: np.ndarray | None, learner_relabels: bool = False) -> None:
        """Take over once `model` is trained. Labels that are `trusted` are never replaced."""
        if learner_relabels if self.relabel == "auto" else self.relabel:
            labels = self.model.probabilities(initial.features).argmax(1)
            initial = replace(initial, labels=labels if trusted is None else np.where(trusted, initial.labels, labels))
        self.initial, self.queried, self.memory = initial, initial[:0], {}
        self.begin(np.random.default_rng([seed, 0, 1]))

    def begin(self, rng: np.random.Generator) -> None:
        """Runs once, after the first model is trained, and not on resuming."""

    def score(self, month: Month) -> np.ndarray:
        """The month's verdicts, as rows x classes probabilities."""
        return self.model.probabilities(month.features)

    def adapt(self, month: Month, probabilities: np.ndarray) -> Update:
        """Learn from a month that has been scored, with `probabilities` as the result."""
        return Update()

    @property
    def trusted(self) -> Labelled:
        """Every labelled row."""
        return self.initial + self.queried if len(self.queried) else self.initial
