import pytest
import torch
from torch.nn.functional import conv1d, max_pool1d

from lightning_modules.backbones.cnn import CNN


@pytest.mark.parametrize("width", [1, 6, 7, 217])
def test_equals_the_plain_layers(width):
    torch.manual_seed(0)
    network, rows = CNN(width, 3, 4, [8], batch_norm=False, dropout=0), torch.randn(5, width)
    maps = rows[:, None]
    for layer, padding in [(network.first, 0), (network.second, 1)]:
        maps = max_pool1d(conv1d(maps, layer.weight[:, :, 0], layer.bias, padding=padding).relu(), 2, ceil_mode=True)
    found, expected = network(rows), network.tail(maps.transpose(1, 2).flatten(1))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(logits.sum(), network.first.weight) for logits in (found, expected))
    )
