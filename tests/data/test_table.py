import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import blobs, config, read_csv, train

import malfit
from datamodules.errors import InputError
from datamodules.sources import table
from training.config import resolve
from training.prepared import load_splits

CLEAN = "sha,size,entropy,family\n007,10,0.5,zbot\n008,20,1.25,NA\n009,30,,zbot\n010,40,2,zbot\n"
FEATURES = [[10, 0.5], [20, 1.25], [30, np.nan], [40, 2]]


def read(tmp_path, content, name="a [1].csv", label="family", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return table.read(str(tmp_path / name), label, **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "\ufeff" + CLEAN.replace("\n", "\r\n", 2),
        "Samples of March\n\n" + CLEAN,
        "Samples of March,,,\n,,,\n" + CLEAN,
        CLEAN.replace("\n008", "\n  \n,,,\n008"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("30,,zbot", " 30 ,?, ZBOT ").replace("family", " Family"),
        "".join(f"{number - 1 if number else ''},{line}\n" for number, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    samples = read(tmp_path, content, id="sha")
    np.testing.assert_array_equal(samples.features, FEATURES)
    assert samples.labels.tolist() == ["zbot", "NA", "zbot", "zbot"]
    assert samples.ids.tolist() == ["007", "008", "009", "010"]


def test_compressed_and_parquet_files_equal_the_plain_one(tmp_path):
    columns = {"size": [10, 20, 30, 40], "entropy": [0.5, 1.25, None, 2], "family": [2.0, 10.0, 2.0, 2.0]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    packed = gzip.compress(CLEAN.replace("zbot", "2").replace("NA", "10").encode())
    for samples in (table.read(str(tmp_path / "a.parquet"), "family"), read(tmp_path, packed, "a.csv.gz", drop="sha")):
        np.testing.assert_array_equal(samples.features, FEATURES)
        assert (samples.labels.tolist(), samples.ids.tolist()) == ([2, 10, 2, 2], [0, 1, 2, 3])


def test_hashes_and_apostrophes_swallow_no_rows(tmp_path):
    content = CLEAN.replace("007", "'007").replace("008", "#008").replace("009", "009'")
    assert read(tmp_path, content, id="sha").ids.tolist() == ["'007", "#008", "009'", "010"]


def test_unlabelled_rows_are_counted_and_others_keep_their_numbers(tmp_path, caplog):
    assert read(tmp_path, CLEAN.replace("NA", "")).ids.tolist() == [0, 2, 3]
    assert "1 unlabelled" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("family", "kind"), "no column 'family'. Its columns are: 'sha'"),
        (CLEAN.replace("1.25", "high"), "column 'entropy' must hold numbers.*'high'.*data.drop"),
        (CLEAN.replace("1.25", '"1,250"'), "thousands or decimals"),
        (
            CLEAN.replace(",", ";").replace(".", ",").replace("20", "1.200"),
            "points in column 'size' may mark thousands",
        ),
        (CLEAN.replace("1.25", "inf"), "inf in row 1, column 'entropy'"),
        (CLEAN.replace("size", "entropy"), "several columns named 'entropy'"),
        (CLEAN.splitlines()[0], "no data rows"),
        (CLEAN[:-8], "different numbers of cells"),
        ("", "no data rows"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_refusals_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_training_and_prediction_with_missing_cells(tmp_path):
    arrays = blobs()
    features = np.where(np.random.default_rng(0).random((462, 20)) < 0.05, np.nan, arrays["X_train"])
    header = ",".join([*(f"f{n}" for n in range(20)), "family"])
    np.savetxt(tmp_path / "a.csv", np.c_[features, arrays["y_train"]], "%.9g", ",", header=header, comments="")
    metrics = train(tmp_path, "data=table", f"data.path={tmp_path}/a.csv", "data.label=family", "method.lr=0.01")
    assert metrics["test/accuracy"] > 0.9
    lines = read_csv(tmp_path / "predictions.csv")
    predicted = malfit.load(tmp_path).predict(features[[int(line["id"]) for line in lines]])
    assert predicted.tolist() == [int(line["predicted"]) for line in lines]


def test_drebin_has_the_setting_of_table_14(real_data):
    splits = load_splits(resolve(config("data=drebin", f"data_dir={real_data}")))
    assert (np.bincount(splits.clean).tolist(), np.bincount(splits.test.labels).tolist()) == ([4000] * 2, [1000] * 2)
    assert (splits.train.features.shape[1], splits.train.features.dtype) == (215, np.uint8)
    assert (splits.clean != splits.train.labels).mean() == pytest.approx(0.45, abs=0.015)
    assert not splits.rare.any()
