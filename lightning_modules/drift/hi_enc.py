"""Hi-Enc: Chen, Ding and Wagner, "Continuous Learning for Android Malware Detection" (2023)."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from datamodules.constraints import Count, NonNegative, Range, configurable
from datamodules.errors import InputError
from datamodules.oracle import Month
from datamodules.quality.duplicates import distinct
from lightning_modules.base import BatchSize
from lightning_modules.drift.active import Active
from lightning_modules.drift.morph_paper import MorphPaper
from lightning_modules.drift.network import Adaptive, Network

_CELLS_AT_ONCE = 2**23


def contrastive_losses(embedded: Tensor, labels: Tensor, families: Tensor, margin: float) -> Tensor:
    """c_i = [mean_Wk D - m]+ + mean_St D + [2m - mean_Op D]+, where D is the squared distance to another row.

    Wk is the rows that are benign like row i, or malware of another family; St its own malware family; Op
    the other class. A sum of D over a group needs only the group's sums of 1, z and |z|^2, and no pairs.
    `families` are numbers from 0, and no family is in both classes.
    """
    embedded = embedded - embedded.mean(0).detach()  # Distances stay, and less is lost in rounding.
    squares = embedded.square().sum(1, keepdim=True)
    moments = torch.cat([torch.ones_like(squares), squares, embedded], 1)

    def summed(groups: Tensor, count: int, of_row: Tensor) -> Tensor:
        """Rows x 2: the size of the group that `of_row` names, and the sum of distances to it."""
        size, square, total = (
            moments.new_zeros(count, moments.shape[1])
            .index_add(0, groups, moments)[of_row]
            .split([1, 1, embedded.shape[1]], 1)
        )
        return torch.cat([size, size * squares + square - 2 * (embedded * total).sum(1, keepdim=True)], 1)

    def mean(group: Tensor) -> Tensor:
        return (group[:, 1] / group[:, 0].clamp(min=1)).clamp(min=0) * (group[:, 0] > 0)

    itself, numbers = moments.new_tensor([1, 0]), families.unique(return_inverse=True)[1]
    strong = (summed(numbers, len(labels), numbers) - itself) * labels[:, None]
    weak, opposite = summed(labels, 2, labels) - itself - strong, summed(labels, 2, 1 - labels)
    return (mean(weak) - margin).relu() + mean(strong) + (2 * margin - mean(opposite)).relu() * (opposite[:, 0] > 0)


def pseudo_losses(new: Tensor, predicted: Tensor, known: Tensor, labels: Tensor, count: int, margin: float) -> Tensor:
    """[mean_same D - m]+ + [2m - mean_opposite D]+, over each new row's `count` nearest known rows by angle."""
    directions, lengths, losses = normalize(known), known.norm(dim=1), []
    count, step = min(count, len(known)), max(1, _CELLS_AT_ONCE // len(known))
    for rows, guesses in zip(new.split(step), predicted.split(step), strict=True):
        products = rows @ directions.T
        if products.is_cpu:  # NumPy's selection is vectorised, and several times as fast.
            nearest = torch.from_numpy(np.argpartition(products.numpy(), -count)[:, -count:])
        else:
            nearest = products.topk(count, sorted=False).indices
        length, same = lengths[nearest], labels[nearest] == guesses[:, None]
        distances = rows.square().sum(1, keepdim=True) + length * (length - 2 * products.gather(1, nearest))
        near, far = ((distances.clamp(min=0) * side).sum(1) / side.sum(1).clamp(min=1) for side in (same, ~same))
        losses.append((near - margin).relu() + (2 * margin - far).relu() * ~same.all(1))
    return torch.cat(losses)


@configurable
class Contrastive(Network):
    """mean(`contrastive_losses`) + `entropy_weight` x CE, on batches whose second half repeats the first's families.

    Benign rows are one family, and so is malware with no family name. `conf/learner/contrastive.yaml`
    describes each argument.
    """

    batch_size: BatchSize = 1024
    lr_factor: NonNegative = 0.95
    weight_decay: NonNegative = 0.0
    margin: NonNegative = 10.0
    entropy_weight: NonNegative = 100.0
    optimizer: Literal["adam", "sgd"] = "adam"
    lone_rows: bool = False

    config_group, detects = "learner", True
    default_backbone: ClassVar[Mapping[str, Any]] = {
        "name": "encoder",
        "hidden": [512, 384, 256, 128],
        "head": [100, 100],
        "dropout": 0.2,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if not hasattr(self.backbone, "embed"):
            raise InputError("Hi-Enc needs a neural learner and backbone=encoder.")

    def decay_at(self, epoch: int) -> float:
        return self.lr_factor ** (epoch // 10)

    def on_fit_start(self) -> None:
        if self.data.families is None:
            raise InputError("learner=contrastive needs backbone=encoder, and data that names each row's family.")
        super().on_fit_start()
        names = torch.where(self.data.labels == 0, -1, self.data.families.to(self.device))
        self.families = names.unique(return_inverse=True)[1]

    def batches(self) -> Sequence[Any]:
        families = self.families
        sizes, members = families.bincount(), families.argsort(stable=True)
        rows = torch.randperm(len(families), device=self.device)
        if not self.lone_rows and not self.is_updating and (sizes > 1).sum() > 1:
            rows = rows[sizes[families[rows]] > 1]
        places = torch.randint(2**62, rows.shape, device=self.device) % sizes[families[rows]]
        halves = rows, members[(sizes.cumsum(0) - sizes)[families[rows]] + places]
        steps = -(-2 * len(rows) // self.batch_size)
        return list(zip(*(half.tensor_split(steps) for half in halves), strict=True))

    def step(self, batch: Any) -> Tensor:
        rows = torch.cat(batch)
        features, labels = self.data.gather(rows)
        embedded = self.backbone.get_submodule("embed")(features)
        logits = self.backbone.get_submodule("head")(embedded)
        self.remember(batch[0], logits[: len(batch[0])])
        contrast = contrastive_losses(embedded, labels, self.families[rows], self.margin)
        return contrast.mean() + self.entropy_weight * cross_entropy(logits, labels)

    def configure_optimizers(self) -> Any:
        if self.optimizer == "adam" or self.is_updating:
            return super().configure_optimizers()
        return self.scheduled(torch.optim.SGD(self.parameters(), self.lr_at(0), weight_decay=self.weight_decay))

    @property
    def keeps_master_weights(self) -> bool:
        return self.optimizer == "adam"


@configurable
class HiEnc(Active, Contrastive, Adaptive):
    """Active learning that asks for the rows with the highest pseudo loss, and trains by `Contrastive`.

    Departures from the authors' code: dropout is off when it predicts and selects; and by default the
    schedule is shorter, and the first training uses Adam. `conf/method/hi_enc.yaml` has both schedules.
    """

    lr: NonNegative = 1.5e-4
    epochs: Count = 3
    replay_rows: Annotated[int, Range(2)] | None = None
    repeats: Count = 1
    neighbours: Count = 1023

    config_group = "method"

    def acquisition_scores(self, month: Month, probabilities: np.ndarray) -> np.ndarray:
        trusted, (first, vector) = self.trusted, distinct(month.features)
        new, known = (
            self.outputs(x, self.backbone.get_submodule("embed")) for x in (month.features[first], trusted.features)
        )
        predicted, labels = (
            torch.from_numpy(y).to(new.device) for y in (probabilities[first].argmax(1), trusted.labels)
        )
        losses = pseudo_losses(new, predicted, known, labels, self.neighbours, self.margin)
        return np.asarray(losses.cpu().numpy()[vector] - self.entropy_weight * np.log(probabilities.max(1)))


@configurable
class HiEncMorph(HiEnc, MorphPaper):
    """Hi-Enc, then MORPH on the month's other rows (MORPH's Figure 9)."""
