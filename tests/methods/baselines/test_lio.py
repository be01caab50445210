from math import log

import pytest
import torch
from support import method_on, train

from lightning_modules.noise.lio import LIO, ramp, total_variation


def test_the_dirichlet_update_by_hand():
    method = method_on([0, 1], "method=lio")
    assert method.loss(torch.tensor([[50.0, -50]]), torch.tensor([1]), None).isfinite()
    torch.testing.assert_close(method.concentrations, torch.tensor([[9.99, 0.01], [0, 9.99]]))


def test_total_variation_is_subtracted():
    assert total_variation(torch.eye(2), torch.eye(2).flip(0)) == 1
    assert total_variation(torch.eye(2), torch.eye(2)) == 0
    # T starts with 0.5 on its diagonal, and two of three random pairs differ.
    given = torch.arange(3).repeat(2000)
    losses = method_on([0, 1, 2], "method=lio", "method.estimator=gradient").loss(99 * torch.eye(3)[given], given, None)
    assert losses.mean().item() == pytest.approx(log(2) - 0.1 * 2 / 3, abs=0.003)


def test_the_matrix_has_its_own_schedule(tmp_path, npz, monkeypatch):
    rates = []
    monkeypatch.setattr(LIO, "on_before_optimizer_step", lambda _, adam: rates.append(adam.param_groups[1]["lr"]))
    assert [ramp(step, 2000) for step in (0, 200, 400, 1200, 2000)] == [0, 0.5, 1, 0.5, 0]
    train(tmp_path, *npz, "method=lio", "method.estimator=gradient")
    checkpoint = torch.load(tmp_path / "checkpoints/last.ckpt", weights_only=True)
    assert rates[-1] == pytest.approx(5e-3 / 16)
    assert checkpoint["state_dict"]["transition"].softmax(1).diag()[:3].min() > 0.51
