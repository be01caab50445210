import pytest
from support import read_csv

from datamodules.files import atomic, write_csv, write_text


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
