import gzip
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from datamodules.errors import InputError
from datamodules.io import limits
from datamodules.io.jsonl import map_lines
from datamodules.sources import npz
from datamodules.tables import Table


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: (b"1," * limits.MOST_COLUMNS + b"1\n") * 2, "200,001 columns"),
        (lambda: b"a,b\n1,2\n" + b"1" * (limits.MOST_LINE + 1) + b"\n", "line of more than 16 MB"),
        (lambda: b"a,b\n" + b"x" * 5000 + b",2\n", "cell of over 4,096"),
    ],
)
def test_limits_of_text(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content())
    with pytest.raises(InputError, match=message):
        Table(tmp_path / "a.csv").text("a")


def test_files_that_unpack_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ANY_UNPACKED", 2**20)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"0,0\n" * 2**19))
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b"\n" * 2**21))
    pq.write_table(
        pa.table({"a": np.zeros(2**22, "i1")}), tmp_path / "a.parquet", data_page_size=2**30, max_rows_per_page=2**22
    )
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", bytes(2**21))
    for name in ("a.csv.gz", "a.parquet", "a.xlsx"):
        with pytest.raises(InputError, match="unpacks to over 1 MB"):
            Table(tmp_path / name)
    with pytest.raises(InputError, match="unpacks to over 1 MB"):
        list(map_lines(tmp_path / "a.jsonl.gz", dict, len, 1))
    (tmp_path / "a.csv").write_bytes(b"a,b\n" + b"0,0\n" * 2**19)
    assert Table(tmp_path / "a.csv").row_count == 2**19


@pytest.mark.parametrize(("shape", "message"), [((10**9, 100), "unpacks to over"), ((2, 10**6), "1,000,000 columns")])
def test_an_archive_is_refused_by_its_headers(tmp_path, shape, message):
    np.savez(tmp_path / "a.npz", y=[0, 1])
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive, archive.open("X.npy", "w") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with pytest.raises(InputError, match=message):
        npz.read(str(tmp_path / "a.npz"))


def test_a_stray_cell_far_from_a_sheets_table(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD9000"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="stray cells"):
        Table(tmp_path / "a.xlsx")
