"""The base of methods that clean the labels first and then train a plain network."""

import logging
from collections.abc import Callable

from torch import Tensor, nn

from lightning_modules.base import Method

log = logging.getLogger(__name__)


class Relabelling(Method):
    """A subclass gives `clean`. Its result is a buffer, so a resumed run does not clean again."""

    relabels = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.cleaned: Tensor = nn.Buffer(self.data.labels.clone())

    def clean(self, fit: Callable[[Method], None]) -> Tensor:
        """New labels for the training rows."""
        raise NotImplementedError

    def before_training(self, fit: Callable[[Method], None]) -> None:
        self.cleaned = self.clean(fit)
        log.info("Cleaning changed %d of %d labels.", (self.cleaned != self.data.labels).sum(), len(self.data))

    def on_train_start(self) -> None:
        self.data.labels = self.cleaned
