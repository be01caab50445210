"""MalConv (Raff et al., 2017), on a file's raw bytes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from datamodules.errors import check_whole
from lightning_modules.backbones.mlp import MLP, Mix

_WINDOWS_AT_ONCE = 512


class MalConv(nn.Module):
    """An embedding of each byte, a gated convolution whose stride is its `window`, the maximum over the file, an MLP.

    Only a window that is some filter's maximum gets a gradient. So those are found without one, and then
    computed again: memory does not depend on the file's length. Windows of padding alone are skipped.
    """

    def __init__(
        self,
        width: int,
        classes: int,
        embedding: int = 8,
        window: int = 500,
        filters: int = 128,
        hidden: Sequence[int] = (128,),
    ) -> None:
        super().__init__()
        for key, value in [("embedding", embedding), ("window", window), ("filters", filters)]:
            check_whole(f"backbone.{key}", value, 1)
        self.window = window
        self.embed = nn.Embedding(257, embedding, padding_idx=0)
        self.convolve = nn.Linear(window * embedding, 2 * filters)
        self.tail = MLP(filters, classes, hidden, batch_norm=False)

    def forward(self, rows: Tensor, groups: Sequence[int] | None = None, mix: Mix | None = None) -> Tensor:
        """Logits. Bytes cannot be averaged, so `mix` applies after the maximum."""
        pooled = [self._pooled(self._windows(row)) for row in rows]
        return self.tail(
            torch.stack(pooled) if pooled else self.embed.weight.new_empty(0, len(self.convolve.bias) // 2), groups, mix
        )

    def heat(self, row: Tensor) -> Tensor:
        """Grad-CAM of the predicted class, with a value for each byte."""
        with torch.no_grad():
            maps = self._maps(self._windows(row))
        logits = self.tail(pooled := maps.amax(0, keepdim=True).requires_grad_())
        (weights,) = torch.autograd.grad(logits.max(), pooled)
        return (maps * weights).sum(1).relu().repeat_interleave(self.window)[: max(1, int(row.count_nonzero()))]

    def _windows(self, row: Tensor) -> Tensor:
        (used,) = nn.functional.pad(row, (0, -len(row) % self.window)).view(1, -1, self.window)
        return used[: max(1, int(used[:, 0].count_nonzero()))]

    def _maps(self, windows: Tensor) -> Tensor:
        parts = (self.convolve(self.embed(part.int()).flatten(1)) for part in windows.split(_WINDOWS_AT_ONCE))
        return torch.cat([nn.functional.glu(part) for part in parts])

    def _pooled(self, windows: Tensor) -> Tensor:
        if torch.is_grad_enabled() and len(windows) > len(self.convolve.bias) // 2:
            with torch.no_grad():
                windows = windows[self._maps(windows).argmax(0).unique()]
        return self._maps(windows).max(0).values
