"""Label correction by likelihood-ratio test: Zheng et al., "Error-Bounded Correction of Noisy Labels" (2020)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import nll_loss

from datamodules.constraints import Count, Whole, configurable
from lightning_modules.base import Method


def correct(recent: Tensor, labels: Tensor, rounds: int) -> Tensor:
    """Move a label to the likeliest class if that is over 1.2 + 0.02 x `rounds` times as likely."""
    best, likeliest = recent.max(1)
    return torch.where(best > (1.2 + 0.02 * rounds) * recent.gather(1, labels[:, None])[:, 0], likeliest, labels)


def anchored_loss(log_p: Tensor, anchors: Tensor) -> Tensor:
    """-0.9 ln p_a - 1e-4 x sum over k != a of ln p_k, for each row."""
    return (0.9 - 1e-4) * nll_loss(log_p, anchors, reduction="none") - 1e-4 * log_p.sum(1)


@configurable
class LRT(Method):
    """Cross-entropy on labels that are corrected after each epoch from `correct_from` on.

    The test uses a row's last `window` predictions. From `anchor_from` on, a second term pulls towards
    a copy of the labels taken just before that epoch, and again 40 epochs later. That is what the
    authors' code computes; their paper describes earlier predictions instead.
    """

    correct_from: Whole = 10
    anchor_from: Whole = 5
    window: Count = 10

    relabels = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.recent: Tensor
        self.register_row_state("recent", self.window, self.data.class_count)
        self.labels, self.anchors = nn.Buffer(self.data.labels.clone()), nn.Buffer(self.data.labels.clone())

    def loss(self, logits: Tensor, given: Tensor, rows: Tensor) -> Tensor:
        log_p = logits.log_softmax(1)
        self.recent[rows, self.current_epoch % self.window] = log_p.detach().exp()
        losses = nll_loss(log_p, self.labels[rows], reduction="none")
        return losses + anchored_loss(log_p, self.anchors[rows]) if self.current_epoch >= self.anchor_from else losses

    def after_epoch(self) -> None:
        if (rounds := self.current_epoch - self.correct_from + 1) > 0:
            self.labels.copy_(correct(self.recent.mean(1), self.labels, rounds))
            self.track("labels_changed", (self.labels != self.data.labels).float().mean())
        if self.current_epoch - self.anchor_from in (-1, 39):
            self.anchors.copy_(self.labels)
