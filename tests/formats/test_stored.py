"""Files stored by earlier releases still open. A folder here is never regenerated: a new format adds one."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import board, train

import malfit

V1 = Path(__file__).with_name("v1")
EXPECTED = json.loads((V1 / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_version_1_model_predicts_as_it_did(name):
    rows = np.load(V1 / "rows.npz")["X_test"][::25]
    assert malfit.load(V1 / name).predict_proba(rows) == pytest.approx(np.array(EXPECTED[name]), abs=1e-5)


def test_a_version_1_checkpoint_resumes(tmp_path):
    same = ["data=npz", f"data.path={V1}/rows.npz", "backbone.hidden=[4]", f"ckpt_path={V1}/last.ckpt"]
    train(tmp_path / "same", *same, "trainer.precision=32")
    rows = np.load(V1 / "rows.npz")["X_test"][::25]
    assert malfit.load(tmp_path / "same").predict_proba(rows) == pytest.approx(np.array(EXPECTED["mlp"]), abs=1e-5)
    train(tmp_path / "longer", *same, "trainer.max_epochs=10")
    assert [event.step for event in board(tmp_path / "longer").Scalars("train/loss")] == [8, 9]
