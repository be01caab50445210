import numpy as np
import pytest
from support import config, save_npz

from training.config import resolve
from training.prepared import load_splits


@pytest.fixture
def corrected(tmp_path):
    """Both arrays have a row 1. A row's one feature is its place among all rows."""
    rows, labels = np.c_[:12], np.array(["zbot", "Zbot", "Agent Tesla"] * 4)
    arrays = {"X_train": rows[:6], "y_train": labels[:6], "X_test": rows[6:], "y_test": labels[6:]}

    def run(content, *options):
        (tmp_path / "c.csv").write_text(content, newline="", encoding="utf-8")
        options = [*save_npz(tmp_path / "a.npz", arrays), f"data.corrections={tmp_path}/c.csv", *options]
        splits = load_splits(resolve(config(*options)))
        trusted = splits.train.select(np.flatnonzero(splits.trusted))
        return dict(zip(trusted.features[:].ravel().tolist(), splits.names[trusted.labels].tolist(), strict=True))

    return run


@pytest.mark.parametrize(
    "content",
    [
        "id,given\n0,zbot\n1,Agent Tesla\n4,Zbot\n",
        "\ufeffChecked in March\r\n\r\nID;Given;Corrected;\r\n0;zbot;;\r\n;;;\r\n1;Zbot; agent  TESLA;\r\n",
    ],
)
def test_corrections_as_people_save_them(corrected, content):
    assert corrected(content) == {1: "Agent Tesla"}


def test_a_row_number_never_reaches_the_other_array(corrected, caplog):
    assert corrected("id,label,predicted,corrected\n1,Zbot,zbot,zbot\n") == {}
    assert "1 corrections" in caplog.text
    by_fold = [corrected("id,corrected\n1,zbot\n", "data.folds=3", f"data.fold={fold}") for fold in range(3)]
    assert sorted(by_fold, key=len) == [{}, {1: "zbot"}, {1: "zbot"}]
