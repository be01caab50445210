from functools import partial

import numpy as np
import torch
from support import method_on

from lightning_modules.drift.adapt import Expanded, pseudo_labels


def test_thresholds_move_towards_each_sides_mean():
    """0.5 x 0.2 + 0.5 x 0.1 = 0.15 for benign, and 0.5 x 0.8 + 0.5 x 0.9 = 0.85 for malware."""
    assert pseudo_labels(np.array([0.14, 0.16, 0.3, 0.7, 0.84, 0.86]), 0.9, 0.9, 0.5).tolist() == [0, -1, -1, -1, -1, 1]
    assert pseudo_labels(np.array([0.01, 0.4]), 0.9, 0.9, 0.5).tolist() == [0, -1]


def test_a_copy_comes_from_its_class_and_is_kept_only_if_predicted_so():
    base = method_on(np.arange(60) % 2, "method=vanilla")
    expanded = partial(Expanded, base.task, mask_share=1.0)
    method = expanded(filtered=True)
    copies = method.marginals.made((method.draws[0], 1.0))
    assert torch.isin(copies[::2], base.data.features[::2]).all()
    agreed = method.backbone.eval()(copies).argmax(1) == base.data.labels
    assert method.copied.tolist() == agreed.nonzero().ravel().tolist() != expanded(filtered=False).copied.tolist()
    assert [sum(map(len, kind)) for kind in zip(*method.batches(), strict=True)] == [60, agreed.sum(), 60]
