import numpy as np
import pytest
from support import read_csv

from datamodules.files import atomic, write_text
from datamodules.io import csv_files
from datamodules.io.csv_files import write_csv
from datamodules.tables import Table


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_text(tmp_path / "a.txt", "old")
    with pytest.raises(OSError), atomic(tmp_path / "a.txt") as draft:
        draft.write_text("half")
        raise OSError
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_folder_is_replaced_whole(tmp_path):
    for name in ("first", "second"):
        with atomic(tmp_path / "model") as draft:
            write_text(draft / name, "")
    assert [file.name for file in tmp_path.rglob("*")] == ["model", "second"]


def test_formulas_stay_text(tmp_path):
    write_csv(tmp_path / "a.csv", {"name": ["=1+1", " @x", "-2+3", "-1", -1, "a,b\n"]})
    assert [line["name"] for line in read_csv(tmp_path / "a.csv")] == ["'=1+1", "' @x", "'-2+3", "-1", "-1", "a,b\n"]


def test_each_type_of_column_is_written_as_people_read_it(tmp_path):
    columns = {
        "=name": np.array(["é", "", "b"]),
        "hash": np.array([b"0a", b"1b", b"2c"]),
        "count": np.array([1, -2, 3]),
        "share": np.array([1, -0.25, np.nan]),
        "mixed": [True, None, -1e-05],
    }
    write_csv(tmp_path / "a.csv", columns)
    lines = ["'=name,hash,count,share,mixed", "é,0a,1,1.0,True", ",1b,-2,-0.25,", "b,2c,3,,-1e-05"]
    assert (tmp_path / "a.csv").read_text("utf-8").splitlines() == lines


def test_text_comes_back_from_blocks_with_and_without_quotes(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_files, "_ROWS_AT_ONCE", 2)
    names = ["a", "b", 'c,"d"', "\xa0=1", "'e", "-f", "g\nh"]
    write_csv(tmp_path / "a.csv", {"name": names, "row": np.arange(7)})
    assert Table(tmp_path / "a.csv").text("name").tolist() == names
