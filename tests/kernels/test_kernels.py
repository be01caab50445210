import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from lightning_modules.backbones.mlp import dropped
from lightning_modules.kernels import int16
from lightning_modules.kernels.adam import Adam
from lightning_modules.kernels.norm import norm_relu
from lightning_modules.kernels.products import product

BOTH_TYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
AVX2 = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs AVX2")


def error(found, expected):
    return ((found.double() - expected.double()).norm() / expected.double().norm()).item()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@BOTH_TYPES
@pytest.mark.parametrize("training", [True, False])
def test_norm_relu_equals_torch(dtype, training):
    ours = nn.BatchNorm1d(70).train(training)
    for tensor in (ours.weight, ours.bias, ours.running_mean):
        nn.init.normal_(tensor)
    theirs, groups = copy.deepcopy(ours), [9, 40]
    x = (3 * torch.randn(49, 70) + 5).to(dtype).requires_grad_()
    wide, upstream = x.detach().float().requires_grad_(), torch.randn(49, 70).to(dtype)
    found, expected = norm_relu(x, ours, groups), torch.cat([theirs(part) for part in wide.split(groups)]).relu()
    found.backward(upstream)
    expected.backward(upstream.float())
    assert_close(found, expected.to(dtype))
    assert_close(x.grad, wide.grad.to(dtype))
    assert_close((ours.weight.grad, ours.bias.grad), (theirs.weight.grad, theirs.bias.grad), rtol=1e-4, atol=1e-4)
    assert_close((ours.running_mean, ours.running_var), (theirs.running_mean, theirs.running_var))
    with torch.no_grad():
        assert torch.equal(norm_relu(x.clone(), ours, groups), found)


@BOTH_TYPES
def test_adam_equals_torch_across_a_reload(dtype):
    ours = nn.Parameter(torch.randn(130, 77).to(dtype))
    theirs = nn.Parameter(ours.detach().float().clone())
    fast, plain = Adam([ours], 0.01, weight_decay=0.1), torch.optim.Adam([theirs], 0.01, weight_decay=0.1)
    for step in range(10):
        ours.grad = torch.randn(130, 77).to(dtype)
        theirs.grad = ours.grad.float()
        fast.step()
        plain.step()
        if step == 4:
            saved, fast = fast.state_dict(), Adam([ours])
            fast.load_state_dict(saved)
    master = fast.state[ours].get("master", ours)
    assert_close(master, theirs)
    assert torch.equal(ours, master.to(dtype))


def test_unused_weights_never_become_denormal():
    weight = nn.Parameter(torch.randn(64) / 50)
    adam = Adam([weight], 1e-3, weight_decay=2e-4)
    for _ in range(3000):
        weight.grad = torch.zeros(64)
        adam.step()
    for tensor in (weight, adam.state[weight]["exp_avg"], adam.state[weight]["exp_avg_sq"]):
        assert ((tensor == 0) | (tensor.abs() > 1e-35)).all()


@BOTH_TYPES
@pytest.mark.parametrize("density", [0, 0.02, 0.5])
def test_flags_give_the_dense_product_and_gradient(dtype, density):
    flags = (torch.rand(33, 301) < density).to(torch.uint8)
    flags[[0, -1]] = 0
    weight, upstream = torch.randn(301, 40).to(dtype).requires_grad_(), torch.randn(33, 40).to(dtype)
    found = product(flags, weight)
    found.backward(upstream)
    assert_close(found, (flags.float() @ weight.float()).to(dtype))
    assert_close(weight.grad, (flags.T.float() @ upstream.float()).to(dtype))


@AVX2
@given(*[st.integers(1, 220)] * 3, st.booleans(), st.booleans())
def test_int16_at_any_shape_and_layout(rows, depth, columns, turn_left, turn_right):
    left = torch.randn(depth, rows).T if turn_left else torch.randn(rows, depth)
    right = torch.randn(columns, depth).T if turn_right else torch.randn(depth, columns)
    lengths = left.norm(dim=1, keepdim=True) * right.norm(dim=0)
    assert ((int16.matmul(left, right) - left @ right).abs() / lengths).max() < 1e-4


@AVX2
def test_int16_is_closer_than_bfloat16_and_cannot_overflow():
    left, right = torch.randn(40, 17_000) ** 3, torch.randn(17_000, 40)
    rounded = (left.bfloat16().float() @ right.bfloat16().float()).bfloat16()
    assert error(int16.matmul(left, right), left @ right) < error(rounded, left @ right)
    extreme = torch.stack([torch.ones(5000), -1e12 * torch.eye(5000)[7], torch.zeros(5000), torch.full([5000], 1e-12)])
    assert_close(int16.matmul(extreme, extreme.T), extreme @ extreme.T, rtol=5e-3, atol=0)
    extreme[0, 0] = torch.nan
    assert int16.matmul(extreme, extreme.T)[0].isnan().all()


@AVX2
def test_int16_gradients():
    x, weight = torch.randn(50, 131, requires_grad=True), torch.randn(131, 100, requires_grad=True)
    upstream = torch.randn(50, 100)
    product(x, weight, in_int16=True).backward(upstream)
    assert 0 < error(x.grad, upstream @ weight.T) < 1e-3
    assert 0 < error(weight.grad, x.T @ upstream) < 1e-3


@pytest.mark.parametrize("share", [0.2, 0.75])
def test_dropout_drops_its_share_and_keeps_the_mean(share):
    torch.manual_seed(0)
    rows = dropped(torch.ones(301, 333), share)
    assert ((rows == 0).float().mean(), rows.mean()) == pytest.approx((share, 1), abs=0.02)
