import pytest
import torch
from support import method_on

from lightning_modules.noise.mentormix import draw_mixture


def test_partners_and_shares():
    torch.manual_seed(0)
    trusted = torch.tensor([True, True, True, False, False]).repeat(8000)
    partners, shares = draw_mixture(trusted, 2)
    assert (partners % 5).bincount() / len(trusted) == pytest.approx([0.2677] * 3 + [0.0985] * 2, abs=0.006)
    assert shares[trusted].min() >= 0.5 >= shares[~trusted].max()
    assert shares[trusted].mean() == pytest.approx(11 / 16, abs=0.005)  # The mean of max(m, 1 - m) under Beta(2, 2).


@pytest.mark.parametrize(("step", "under_two", "under_three"), [(8, 6, 6), (9, 2, 3)])
def test_the_limit_follows_the_percentile_after_the_burn_in(step, under_two, under_three):
    method, losses = method_on([0, 1], "method=mentormix"), torch.arange(6.0)
    method.steps_taken = lambda: (step, 100)
    assert method.trust(losses, 0).sum() == under_two
    assert method.trust(losses, 0).sum() == under_three
    assert method.limits.tolist() == [3, 0]


@pytest.mark.parametrize("backbone", ["mlp", "cnn"])
def test_mixing_inside_the_network_equals_mixing_its_input(backbone):
    method = method_on([0, 1] * 8, "method=mentormix", f"backbone={backbone}")
    weights, rows = torch.rand(16, 16).softmax(1) / 2 + torch.eye(16) / 2, method.data.features
    found = method.backbone(rows, mix=lambda values: weights @ values)
    torch.testing.assert_close(found, method.backbone(weights @ rows), rtol=1e-4, atol=1e-4)
