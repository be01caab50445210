import pytest
import torch
from support import method_on

from lightning_modules.reweighting import class_weights


def test_weights_by_hand():
    assert class_weights(torch.tensor([1, 2]), 0.5).tolist() == pytest.approx([1.2, 0.8])
    assert class_weights(torch.tensor([0, 2]), 0.5).tolist() == pytest.approx([1.2, 0.8])
    assert class_weights(torch.tensor([1, 500]), 0).tolist() == [1, 1]
    for beta, ratio in [(0.999, 11.02), (0.9999, 15.85)]:
        small, large = class_weights(torch.tensor([57, 944]), beta)
        assert small / large == pytest.approx(ratio, abs=0.01)


def test_only_flagged_rows_are_counted():
    method = method_on([0, 1, 1, 1], "method=reweighted", "method.beta=0.5", "method.reweight_from=0")
    found = method.weights_for(method.data.labels, torch.tensor([True, True, False, True]))
    assert found.tolist() == pytest.approx([1.2, 0.8])


@pytest.mark.parametrize(
    ("name", "start", "expected"),
    [("reweighted", 0, (1.2 * 7 + 0.8 * 2) / 2.8), ("reweighted", 1, 3), ("vanilla", 0, 3)],
)
def test_weighting_is_deferred(name, start, expected):
    method = method_on([0, 1, 1], f"method={name}", "method.beta=0.5", f"method.reweight_from={start}")
    assert method.balanced(torch.tensor([7.0, 1, 1]), method.data.labels) == pytest.approx(expected)
