"""Hi-Enc's network: an encoder whose output is an embedding, and a classifier on top."""

from collections.abc import Sequence

from torch import Tensor, nn

from datamodules.errors import InputError
from lightning_modules.backbones.mlp import MLP, Mix


class Encoder(nn.Module):
    """The last of `hidden` is the embedding, which has no ReLU. Only the `head` has dropout."""

    def __init__(
        self,
        width: int,
        classes: int,
        hidden: Sequence[int] = (1024, 1024),
        head: Sequence[int] = (100, 100),
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if not isinstance(hidden, Sequence) or not hidden or not isinstance(hidden[-1], int) or hidden[-1] < 1:
            raise InputError(f"backbone.hidden={hidden} must be a list that ends with the embedding's size.")
        self.embed = MLP(width, hidden[-1], hidden[:-1], batch_norm=False)
        self.head = MLP(hidden[-1], classes, head, batch_norm=False, dropout=dropout)

    def forward(self, rows: Tensor, groups: Sequence[int] | None = None, mix: Mix | None = None) -> Tensor:
        """Logits. The arguments are `MLP.forward`'s."""
        return self.head(self.embed(rows, groups, mix))
