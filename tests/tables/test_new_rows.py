"""Frames and files that are given to a trained model."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import save_npz, train

import malfit
from datamodules.errors import InputError
from datamodules.sources import table
from malfit.cli import parse

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=80)
FRAME = pd.DataFrame(
    {
        "size": np.where(RNG.random(80) < 0.1, np.nan, (RNG.normal(size=80) + Y).round(2)),
        "packer": np.array(["UPX", "themida", None])[(Y + (RNG.random(80) < 0.4) * RNG.integers(3, size=80)) % 3],
        "signed": RNG.random(80) < 0.3 + 0.4 * Y,
        "count": RNG.integers(9, size=80) + Y,
        "y": Y,
    }
)


def trained(folder, *options):
    FRAME.to_csv(folder / "a.csv", index=False)
    train(
        folder / "run",
        "data=table",
        f"data.path={folder}/a.csv",
        "data.label=y",
        "method=logistic_regression",
        *options,
    )
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("frames"))


def confidences(model, file):
    return pytest.approx([own.confidence for own in malfit.predict(model, file)], abs=1e-5)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.rename(columns=str.upper).assign(notes=[{"a": 1}] * 80),
        lambda frame: frame.astype({"packer": "category", "count": "category", "signed": "boolean", "size": "Float64"}),
        lambda frame: frame.assign(count=[str(n) if n % 2 else n for n in frame["count"]]),
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).cast({"packer": pl.Categorical}),
    ],
)
def test_a_frame_is_matched_by_name_as_a_file_is(folder, convert):
    model, frame = malfit.load(folder / "run"), convert(FRAME.iloc[:, ::-1])
    assert model.predict_proba(frame).max(1) == confidences(model, folder / "a.csv")
    assert model.predict(frame[:0]).shape == (0,)


def test_missing_columns_are_refused_by_name(folder):
    with pytest.raises(InputError, match="no column 'size', 'packer'"):
        malfit.load(folder / "run").predict(FRAME.drop(columns=["size", "packer"]))


def test_frames_of_finished_features(folder, tmp_path):
    model = malfit.load(folder / "run")
    rows = RNG.integers(2, size=(80, len(model.features.columns)))
    named = pd.DataFrame(rows, columns=model.features.columns)
    for frame in pd.DataFrame(rows), pd.DataFrame(rows).astype({0: bool}), pl.DataFrame(rows), named.iloc[:, ::-1]:
        np.testing.assert_array_equal(model.predict_proba(frame), model.predict_proba(rows))
    train(tmp_path / "run", *save_npz(tmp_path / "a.npz", {"X": rows, "y": Y}), "method=logistic_regression")
    unnamed = malfit.load(tmp_path / "run")
    np.testing.assert_array_equal(unnamed.predict_proba(named), unnamed.predict_proba(rows))


def test_a_frame_and_a_training_table_without_headers(tmp_path):
    FRAME.to_csv(file := tmp_path / "a.csv", index=False, header=False)
    train(tmp_path / "run", "data=table", f"data.path={file}", "data.label=4", "method=logistic_regression")
    model = malfit.load(tmp_path / "run")
    assert model.predict_proba(pd.read_csv(file, header=None)).max(1) == confidences(model, file)


def test_a_keyed_model_takes_a_frame(tmp_path):
    parse(["share", "keygen", "-o", str(key := tmp_path / "lab.key")])()
    model = malfit.load(trained(tmp_path, "transform=default", f"transform.key_file={key}") / "run", key)
    assert model.predict_proba(FRAME.iloc[:, ::-1]).max(1) == confidences(model, tmp_path / "a.csv")


HEADER, ROWS = "path,size,packer,signed,count,note\n", "a,1,upx,1,2,\nb,2,upx,1,3,\n"


@pytest.mark.parametrize(
    ("lines", "statuses"),
    [
        (ROWS + "Total,9,,9,9,", "ok ok total"),
        (ROWS + ",Total,,50%,5,", "ok ok total"),
        (ROWS + ",3,GRAND TOTAL:,2,5,\nExported today,,,,,", "ok ok total empty"),
        (ROWS + ",3,,2,5,Sum", "ok ok total"),
        ("Total,3,,2,5,\n" + ROWS, "total ok ok"),
        ((ROWS + "Subtotal,3,,2,5,\n") * 2 + "Total,6,,4,10,", "ok ok total ok ok total total"),
        (ROWS + "sum,1,upx,0,1,\n" + ROWS, "ok ok ok ok ok"),
        (ROWS.replace("upx", "Total"), "ok ok"),
    ],
)
def test_totals_get_no_verdict(folder, tmp_path, lines, statuses):
    (tmp_path / "a.csv").write_text(HEADER + lines)
    found = [(own.status, own.verdict is not None) for own in malfit.predict(folder / "run", tmp_path / "a.csv")]
    assert found == [(status, status == "ok") for status in statuses.split()]


@pytest.mark.parametrize("last", [",Total,,2,5,1", ",3,,2,Total,1", "Total,3,,2,5,1"])
def test_totals_are_not_trained_on(tmp_path, last):
    (tmp_path / "a.csv").write_text(HEADER + ROWS.replace(",\n", ",1\n") + last)
    with pytest.raises(InputError, match="looks like totals"):
        table.read(str(tmp_path / "a.csv"), "note", drop="path", stray_cells="missing")


def test_commands_do_not_load_pandas(folder):
    script = "import sys, malfit.cli; malfit.cli.main(); print('pandas' in sys.modules)"
    command = [sys.executable, "-c", script, "audit", folder / "a.csv", "--label", "y"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith("False\n")
