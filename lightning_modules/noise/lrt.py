"""Label correction by likelihood-ratio test: Zheng et al., "Error-Bounded Correction of Noisy Labels" (2020)."""

import torch
from torch import Tensor
from torch.nn.functional import nll_loss

from datamodules.errors import check_whole
from lightning_modules.base import Method, Task


def correct(recent: Tensor, labels: Tensor, rounds: int) -> Tensor:
    """Move a label to the likeliest class if that is over 1.2 + 0.02 x `rounds` times as likely."""
    best, likeliest = recent.max(1)
    return torch.where(best > (1.2 + 0.02 * rounds) * recent.gather(1, labels[:, None])[:, 0], likeliest, labels)


def anchored_loss(log_p: Tensor, anchors: Tensor) -> Tensor:
    """-0.9 ln p_a - 1e-4 x sum over k != a of ln p_k, for each row."""
    return (0.9 - 1e-4) * nll_loss(log_p, anchors, reduction="none") - 1e-4 * log_p.sum(1)


class LRT(Method):
    """Cross-entropy on labels that are corrected after each epoch from `correct_from` on.

    The test uses a row's last `window` predictions. From `anchor_from` on, a second term pulls towards
    a copy of the labels taken just before that epoch, and again 40 epochs later. That is what the
    authors' code computes; their paper describes earlier predictions instead.
    """

    relabels = True
    recent: Tensor
    labels: Tensor
    anchors: Tensor

    def __init__(self, task: Task, correct_from: int, anchor_from: int, window: int) -> None:
        super().__init__(task)
        check_whole("method.correct_from", correct_from, 0)
        check_whole("method.anchor_from", anchor_from, 0)
        check_whole("method.window", window, 1)
        self.correct_from, self.anchor_from, self.window = correct_from, anchor_from, window
        self.register_row_state("recent", window, self.data.class_count)
        self.register_buffer("labels", self.data.labels.clone())
        self.register_buffer("anchors", self.data.labels.clone())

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
