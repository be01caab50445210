"""Sift's model: a ridge classifier on an embedding that is learnt without labels, averaged with a network."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from datamodules.errors import InputError
from lightning_modules.backbones.mlp import Mix

_COMPONENTS, _FEATURES, _QUANTILES = 384, 512, 1001
_WHITENING, _RARITY, _KERNEL = 0.4, 0.5, 2.0
_FITTED_CELLS, _FITTED_ROWS, _CELLS_AT_ONCE = 2**27, 16_384, 2**22
_BYTE_VALUES = 257
NEVER = 2.0**100  # The quantiles beyond the last held-out row.


class Embedding(nn.Module):
    """Partly whitened principal components at unit length, random Fourier features of those, and a constant.

    0/1 rows are first weighted by the root of each column's inverse document frequency, and raw rows become
    byte histograms. The fewer the columns, the more of the features are the non-linear ones.
    """

    rarity: Tensor
    centre: Tensor
    axes: Tensor
    waves: Tensor

    def __init__(self, width: int, is_raw: bool) -> None:
        super().__init__()
        self.is_raw, width = is_raw, _BYTE_VALUES if is_raw else width
        components = min(_COMPONENTS, width)
        shapes = {"rarity": [width], "centre": [width], "axes": [width, components]}
        for name, shape in (shapes | {"waves": [components + 1, (_FEATURES - components) // 2]}).items():
            self.register_buffer(name, torch.zeros(shape))
        self.size = components + 2 + 2 * self.waves.shape[1]

    def fit(self, features: Tensor, rows: Tensor) -> None:
        """On the first of these rows, which are in random order. `rarity` stays 0 unless they are 0/1."""
        rows = rows[: min(_FITTED_ROWS, _FITTED_CELLS // len(self.centre))].to(features.device)
        if features.dtype == torch.uint8:
            counts = sum(features[part].sum(0) for part in self.parts(rows))
            self.rarity.copy_((((1 + len(rows)) / (1 + torch.as_tensor(counts))).log() + 1) ** _RARITY)
        values = torch.cat([self._values(features[part]) for part in self.parts(rows, features.shape[1])])
        self.centre.copy_(values.mean(0))
        _, sizes, axes = torch.svd_lowrank(values.sub_(self.centre), min(len(values), self.axes.shape[1]), 2)
        scales = (sizes + 0.05 * sizes.square().mean().sqrt() + 1e-12) ** -_WHITENING
        typical = ((sizes * scales).square().sum() / len(values)).sqrt() + 1e-12
        self.axes[:, : len(sizes)] = axes * scales / typical
        self.waves.normal_(0, _KERNEL**0.5)

    def parts(self, rows: Tensor, width: int = 0) -> Sequence[Tensor]:
        """Few enough rows at a time to be widened to floats."""
        return rows.split(1 + _CELLS_AT_ONCE // max(width, len(self.centre), _FEATURES))

    def forward(self, rows: Tensor) -> Tensor:
        components = (self._values(rows) - self.centre) @ self.axes
        # With few columns a row's length matters, and one more keeps it through the scaling.
        height = components.new_full((len(rows), 1), min(1, 4 / self.axes.shape[1]) ** 0.5)
        angles = (unit := normalize(torch.cat([components, height], 1))) @ self.waves
        waves = torch.cat([angles.cos(), angles.sin()], 1) * (2 / _FEATURES) ** 0.5
        return torch.cat([unit, waves, torch.ones_like(height)], 1)

    def _values(self, rows: Tensor) -> Tensor:
        rows = rows.to(self.centre.device)
        if self.is_raw:
            counts = torch.stack([row.int().bincount(minlength=_BYTE_VALUES) for row in rows]).float()
            counts[:, 0] = 0  # Padding.
            return normalize(counts.sqrt())
        return normalize(rows * self.rarity) if self.rarity[0] else rows.float()


class WithRidge(nn.Module):
    """The mean of `network`'s logits and the ridge classifier's.

    Attributes:
        weights, temperature: The ridge classifier's scores are near 1 for a row's class and 0 for the others.
            Times the temperature they are logits.
        spread: Makes an embedding's length its distance from the training rows, in their own metric.
        usual: Quantiles of `novelty_score` among held-out rows.
    """

    weights: Tensor
    temperature: Tensor
    spread: Tensor
    usual: Tensor

    def __init__(self, network: nn.Module, width: int, classes: int, is_raw: bool) -> None:
        super().__init__()
        self.network, self.embedding = network, Embedding(width, is_raw)
        shapes = {"weights": [self.embedding.size, classes], "temperature": [], "usual": [_QUANTILES]}
        for name, shape in (shapes | {"spread": [self.embedding.size] * 2}).items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, rows: Tensor, groups: Sequence[int] | None = None, mix: Mix | None = None) -> Tensor:
        """Logits. The arguments are `MLP.forward`'s."""
        with torch.autocast(self.weights.device.type, enabled=False):  # Its cosines need float32.
            logits = self.temperature * (self.embedding(rows) @ self.weights)
        return torch.lerp(self.network(rows, groups, mix).float(), mix(logits) if mix else logits, 0.5)

    def unknown(self, rows: Tensor, rate: float) -> Tensor:
        """Flag the rows that are stranger than all but `rate` of the held-out ones."""
        if (least := float((self.usual == NEVER).float().mean())) > rate > 0:
            raise InputError(
                f"This model had too few rows for so low a rate of unknown families. Use {least + 0.001:.3f} or more."
            )
        embedded = self.embedding(rows)
        found = novelty_score(embedded @ self.weights, (embedded @ self.spread).square().sum(1))
        return found > self.usual[round((1 - rate) * (_QUANTILES - 1))]

    def heat(self, row: Tensor) -> Tensor:
        """The network's Grad-CAM."""
        return self.network.heat(row)  # type: ignore[operator]


def novelty_score(scores: Tensor, leverage: Tensor) -> Tensor:
    """High for a row that no class claims, and that lies where few training rows do."""
    return 0.3 * leverage.log() - scores.amax(1)
