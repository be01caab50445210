import gc
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from matplotlib.figure import Figure
from support import blobs, drifting, save_months

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
DRAWING = {"test_docs", "test_escaping", "test_month", "test_outputs", "test_raw_backbones", "test_report"}


def pytest_collection_finish():
    gc.freeze()  # Else each full collection walks every object of the imported libraries.


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("MALFIT_DATA"):
        pytest.skip("$MALFIT_DATA is not set")
    return Path(os.environ["MALFIT_DATA"])


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MALFIT_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(autouse=True)
def undrawn_plots(request, monkeypatch):
    """Drawing is half of a small run. The tests of figures draw them."""
    if request.path.stem not in DRAWING and "writes_its_months" not in request.node.name:
        monkeypatch.setattr(Figure, "savefig", lambda _, to, **options: isinstance(to, Path) and to.touch())


@pytest.fixture(scope="session")
def months(tmp_path_factory):
    """Overrides for two training months and four test months."""
    return save_months(tmp_path_factory.mktemp("data") / "months.npz", drifting())


@pytest.fixture(scope="session")
def npz(tmp_path_factory):
    """Overrides for four separable classes, one of them rare."""
    path = tmp_path_factory.mktemp("data") / "blobs.npz"
    np.savez(path, **blobs())
    return ["data=npz", f"data.path={path}"]
