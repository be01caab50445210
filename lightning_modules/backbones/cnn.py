"""The 1-D convolutional network of MORSE's Table 12."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from datamodules.errors import check_whole
from lightning_modules.backbones.mlp import MLP, Mix


class CNN(nn.Module):
    """Convolutions with kernels 1 and 3, each followed by max-pooling over 2 and ReLU, then an MLP.

    The paper gives no channel counts: `channels` and twice as many are this project's choice.
    """

    def __init__(
        self,
        width: int,
        classes: int,
        channels: int = 16,
        hidden: Sequence[int] = (256, 256),
        batch_norm: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_whole("backbone.channels", channels, 1)
        # As images one cell high: only those have the channels-last layout, which pools and convolves fastest.
        self.first = nn.Conv2d(1, channels, 1)
        self.second = nn.Conv2d(channels, 2 * channels, (1, 3), padding=(0, 1))
        self.tail = MLP(2 * channels * -(-width // 4), classes, hidden, batch_norm, dropout)

    def forward(self, rows: Tensor, groups: Sequence[int] | None = None, mix: Mix | None = None) -> Tensor:
        """Logits. The arguments are `MLP.forward`'s."""
        rows = mix(rows.float()) if mix else rows.float()
        maps = max_pool2d(self.second(self._first_pooled(rows).relu_()), (1, 2), ceil_mode=True).relu_()
        return self.tail(maps.permute(0, 2, 3, 1).flatten(1), groups)

    def _first_pooled(self, rows: Tensor) -> Tensor:
        """max(w a + b, w c + b) is w max(a, c) + b for w > 0, else w min(a, c) + b: pool first, then widen."""
        assert self.first.bias is not None
        left, right = rows[:, ::2], torch.cat([rows[:, 1:], rows[:, -1:]], 1)[:, ::2]
        extremes = torch.stack([left.maximum(right), left.minimum(right)], 2)
        weight = self.first.weight.flatten()
        maps = nn.functional.linear(extremes, torch.stack([weight.relu(), -(-weight).relu()], 1), self.first.bias)
        return maps[:, None].permute(0, 3, 1, 2)
