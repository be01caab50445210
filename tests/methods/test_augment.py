import pytest
import torch

from lightning_modules import augment
from lightning_modules.augment import Marginals


@pytest.fixture(autouse=True, params=["kernel", "torch"])
def route(request, monkeypatch):
    torch.manual_seed(0)
    if request.param == "torch":
        monkeypatch.setattr(augment, "replace_cells", augment.replace_cells_with_torch)


def numbered(rows, width):
    """Each cell tells its own row and column."""
    return torch.arange(rows * width).float().view(rows, width)


def test_cells_are_replaced_independently_from_their_own_column():
    table, rows = numbered(1000, 200), torch.arange(1000)
    weak, strong, same = Marginals(table, 0).views((rows, 0.1), (rows, 0.2), (rows, 0)).split(1000)
    assert torch.equal(same, table)
    assert (strong % 200 == torch.arange(200)).all()
    assert (weak != table).float().mean() == pytest.approx(0.1, abs=0.003)
    changed = (strong != table).float()
    assert changed.mean() == pytest.approx(0.2, abs=0.004)
    assert (torch.corrcoef(changed.T) - torch.eye(200)).abs().max() < 0.17
    assert changed.sum(1).var() == pytest.approx(200 * 0.2 * 0.8, rel=0.15)


@pytest.mark.parametrize("size", [500, 20_000])
def test_donors_are_uniform_and_differ_by_column(size):
    donors = Marginals(numbered(size, 40), 0).views((torch.zeros(5000, dtype=torch.long), 1)) // 40
    assert donors.histc(10, 0, size) / donors.numel() == pytest.approx([0.1] * 10, abs=0.01)
    assert torch.tensor([len(row.unique()) for row in donors]).min() > 33


def test_class_level_donors_share_the_label():
    labels = torch.tensor([0, 2, 2, 0, 3] + [2] * 50)
    donors = Marginals(numbered(55, 30), 0, labels).views((torch.arange(55), 1)) // 30
    assert (labels[donors.long()] == labels[:, None]).all()
    assert set(donors[0].tolist()) == {0, 3}


def test_flags_stay_bytes_and_keep_their_frequencies():
    flags = (torch.rand(4000, 3) < torch.tensor([0.01, 0.3, 0.9])).to(torch.uint8)
    view = Marginals(flags, 0).views((torch.arange(4000), 0.5))
    assert view.dtype == torch.uint8
    assert view.float().mean(0) == pytest.approx(flags.float().mean(0), abs=0.02)
