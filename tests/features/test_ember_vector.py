"""The records and vectors beside this file are EMBER's, under LIEF 0.9.0, for distlib's launchers, some altered."""

import bz2
import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction import FeatureHasher
from support import ember_lines

from datamodules.errors import InputError
from datamodules.features.pe.hashing import hashed
from datamodules.features.pe.vectorize import vectorize_files

HERE = Path(__file__).parent


def vectorized(folder, content, name="in.jsonl"):
    (folder / name).write_bytes(content)
    vectorize_files([folder / name], folder / "out.npz")
    return dict(np.load(folder / "out.npz"))


def test_records_give_embers_vectors(tmp_path):
    found = vectorized(tmp_path, (HERE / "records.jsonl.gz").read_bytes(), "in.jsonl.gz")
    expected = np.load(HERE / "vectors.npz")
    assert np.array_equal(found["X"], expected["X"])
    assert (found["sha256"].tolist(), found["sha256"].dtype) == (expected["sha256"].tolist(), "<U64")
    assert set(found["y"]) == {-1}


@given(st.lists(st.lists(st.text(max_size=9), max_size=6), min_size=1, max_size=4))
def test_hashing_is_scikit_learns(rows):
    assert np.array_equal(hashed(rows, 7), FeatureHasher(7, input_type="string").transform(rows).toarray())


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
def test_rows_keep_their_order_however_the_file_is_saved(tmp_path, monkeypatch, pack):
    monkeypatch.setattr("datamodules.io.jsonl._BATCH_BYTES", 9000)
    families = [None, "", "a", "a_longer_name"] * 5
    lines = ember_lines([1] * 20, ["2018-03"] * 20, families)
    found = vectorized(tmp_path, pack(b"\xef\xbb\xbf" + "\r\n\r\n".join(lines).encode()))
    assert found["sha256"].tolist() == [json.loads(line)["sha256"] for line in lines]
    assert (found["families"].tolist(), set(found["months"])) == ([name or "" for name in families], {"2018-03"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda line: line[:-9], "line 4: .*cut short"),
        (lambda line: line.replace('"histogram": [', '"histogram": [1, '), "line 4: .*histogram"),
        (lambda line: line.replace('"datadirectories"', '"other"'), "versions 1 and 2"),
        (lambda line: line.replace('"timestamp": ', '"timestamp": ' + "9" * 40), "too large|line 4"),
    ],
)
def test_a_bad_line_is_named_and_leaves_no_file(tmp_path, monkeypatch, change, message):
    monkeypatch.setattr("datamodules.io.jsonl._BATCH_BYTES", 9000)
    lines = ember_lines([1] * 4, ["2018-03"] * 4, [""] * 4)
    with pytest.raises(InputError, match=message):
        vectorized(tmp_path, "\n".join([*lines[:3], change(lines[3])]).encode())
    assert [file.name for file in tmp_path.iterdir()] == ["in.jsonl"]


def test_real_records_of_version_1(tmp_path, real_data):
    found = vectorized(tmp_path, (real_data / "format_samples/ember2017_v1_head.jsonl").read_bytes())
    assert found["X"].shape == (10, 2351)
    assert found["X"][:, :256].sum(1) == pytest.approx(1)
