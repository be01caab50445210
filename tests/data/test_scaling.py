import math

import numpy as np
import pytest

from datamodules.errors import InputError
from datamodules.transforms.scaling import CLIP, Scaler, signed_log


def test_signed_log_then_standardising():
    # The signed logs are -2, 0 and 2, with deviation sqrt(8/3).
    rows = np.array([[1 - np.e**2], [0], [np.e**2 - 1]], "f4")
    scaler = Scaler.fit(rows)
    assert scaler(rows).ravel() == pytest.approx([-1.224745, 0, 1.224745], abs=1e-5)
    assert scaler(np.array([[np.e - 1], [3e38]], "f4")).ravel() == pytest.approx([0.612372, CLIP], abs=1e-5)


def test_the_logarithm_is_the_nearest_float32_and_so_the_same_on_every_cpu():
    values = np.r_[np.arange(5000), np.random.default_rng(0).exponential(size=5000)].astype("f4")
    assert np.array_equal(signed_log(-values), np.array([-math.log1p(value) for value in values.tolist()], "f4"))


def test_every_magnitude_comes_out_standardised():
    normal = np.random.default_rng(0).normal(size=3000)
    rows = np.stack([1e-9 * normal, 1.5e9 + 1e6 * normal, -np.exp(8 * normal)], 1).astype("f4")
    scaled = Scaler.fit(rows)(rows)
    assert scaled.mean(0) == pytest.approx(0, abs=0.01)
    assert scaled.std(0) == pytest.approx(1, abs=0.01)


def test_flags_stay_flags_and_constant_columns_go():
    flags = np.array([[0, 1, 0], [1, 1, 0], [1, 1, 1]], "u1")
    scaled = Scaler.fit(flags)(flags)
    assert (scaled.dtype, scaled.tolist()) == (np.uint8, [[0, 0], [1, 0], [1, 1]])
    mixed = np.c_[flags, [5, 6, 900]].astype("f4")
    assert Scaler.fit(mixed)(mixed)[:, :2].tolist() == scaled.tolist()


def test_identical_rows_are_refused():
    with pytest.raises(InputError, match="same features"):
        Scaler.fit(np.ones((5, 3), "f4"))
