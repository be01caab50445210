"""The `method.*` settings that every neural method has."""

from collections.abc import Sequence
from dataclasses import dataclass

from datamodules.errors import InputError, check_choice, check_number, check_whole
from lightning_modules.reweighting import check_beta


@dataclass(frozen=True)
class Settings:
    """Optimiser, batches and re-weighting. `conf/method/shared/neural.yaml` describes each field."""

    batch_size: int
    lr: float
    lr_milestones: Sequence[int]
    lr_factor: float
    weight_decay: float
    reweight: bool
    reweight_from: int
    beta: float

    def __post_init__(self) -> None:
        check_whole("method.batch_size", self.batch_size, 2)
        check_number("method.lr", self.lr, 0)
        if not isinstance(self.lr_milestones, Sequence):
            raise InputError("method.lr_milestones must be a list, such as 'method.lr_milestones=[30,60]'.")
        for epoch in self.lr_milestones:
            check_whole("method.lr_milestones", epoch, 0)
        check_number("method.lr_factor", self.lr_factor, 0)
        check_number("method.weight_decay", self.weight_decay, 0)
        check_choice("method.reweight", self.reweight, [True, False])
        check_whole("method.reweight_from", self.reweight_from, 0)
        check_beta(self.beta)

    def lr_at(self, epoch: int) -> float:
        """The learning rate of an epoch, counted from 0."""
        return self.lr * self.lr_factor ** sum(epoch >= milestone for milestone in self.lr_milestones)

    def beta_at(self, epoch: int) -> float:
        """The re-weighting strength of an epoch. At 0 every class has weight 1."""
        return self.beta if self.reweight and epoch >= self.reweight_from else 0.0
