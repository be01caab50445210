import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from support import blobs

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("MALFIT_DATA"):
        pytest.skip("$MALFIT_DATA is not set")
    return Path(os.environ["MALFIT_DATA"])


@pytest.fixture(scope="session")
def npz(tmp_path_factory):
    """Overrides for four separable classes, one of them rare."""
    path = tmp_path_factory.mktemp("data") / "blobs.npz"
    np.savez(path, **blobs())
    return ["data=npz", f"data.path={path}"]
