import numpy as np
import pytest
from support import config

from datamodules.errors import InputError
from datamodules.io.csv_files import write_csv
from malfit.training.config.resolving import resolve
from malfit.training.source import load_splits

ROW = np.arange(1200)
MONTHS = (np.datetime64("2020-01") + ROW // 200).astype(str)


def split(tmp_path, columns, *options):
    write_csv(
        tmp_path / "t.csv", {"y": np.random.default_rng(0).integers(2, size=1200)[: len(columns["seen"])]} | columns
    )
    table = ["data=table", f"data.path={tmp_path}/t.csv", "data.label=y", "data.time=seen", "method=static"]
    return load_splits(resolve(config(*table, *options)))


@pytest.mark.parametrize("placeholder", ["1980-01", "2038-01", "9999-12"])
def test_dates_far_from_the_rest_are_named_with_a_way_round(tmp_path, placeholder):
    columns = {"seen": np.where(ROW % 5 < 2, placeholder, MONTHS), "x": ROW % 7}
    with pytest.raises(InputError, match=f"480 rows in {placeholder}") as error:
        split(tmp_path, columns)
    splits = split(tmp_path, columns, *str(error.value).rstrip(".").split()[-2:])
    assert (len(splits.train.ids), len(splits.test.ids)) == (240, 480)


def test_later_rows_do_not_choose_a_text_columns_values(tmp_path):
    signers = np.where(
        ROW < 600, np.strings.add("old", (ROW % 110).astype(str)), np.strings.add("new", (ROW % 60).astype(str))
    )
    options = "data.train_months=..2020-02", "data.test_months=2020-03"
    early, every = (
        split(tmp_path, {"seen": MONTHS[:rows], "signer": signers[:rows]}, *options) for rows in (600, 1200)
    )
    assert early.space == every.space
    assert len(every.space.columns) == 101 and not any("new" in name for name in every.space.columns)
    assert np.array_equal(early.test.features[:], every.test.features[:])
