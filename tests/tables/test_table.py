import csv
import gzip
import io
import lzma
import zipfile
from datetime import date, datetime
from types import SimpleNamespace

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import blobs, config, drifting, read_csv, train

import malfit
from datamodules.errors import InputError
from datamodules.sources import table
from datamodules.tables import Table
from datamodules.tables.formats import delimited
from datamodules.transforms.text_columns import one_hot
from malfit.commands.table_rows import read_rows
from malfit.training.config.resolving import resolve
from malfit.training.source import load_splits

CLEAN = "sha,size,entropy,family\n007,10,0.5,zbot\n008,20,1.25,NA\n009,30,,zbot\n010,40,2,zbot\n"
FEATURES = [[10, 0.5], [20, 1.25], [30, np.nan], [40, 2]]


def read(tmp_path, content, name="a [1].csv", label="family", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return one_hot(table.read(str(tmp_path / name), label, **options))[0]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "\ufeff" + CLEAN.replace("\n", "\r\n", 2),
        "Samples of March\n\n" + CLEAN,
        "Samples, March\nExported by the lab\n" + CLEAN,
        "Samples\n" + CLEAN.replace(",", ";").replace(".", ","),
        "sep=|\r" + CLEAN.replace(",", "|").replace("\n", "\r"),
        CLEAN.replace("\n", ",\n").replace("family,", "family"),
        CLEAN.replace("family", "family,"),
        CLEAN.replace("10,0.5", "0xA,5E-1").replace("30,,", "30,#N/A,") + "011,1,1,?\n",
        "Samples of March,,,\n,,,\n" + CLEAN,
        "Samples,March,,\n" + CLEAN,
        CLEAN.replace(",", ", ").replace("zbot", '"zbot"', 1).replace("008", ' "008"').replace("family", '"family"'),
        CLEAN.replace("\n", ",see,the,notes,on,this\n").replace("family,see,the,notes,on,this", "family,,,,,"),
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


def test_workbooks_in_any_packing(tmp_path, caplog):
    book = openpyxl.Workbook()
    rows = [["007", 10, 0.5, "zbot"], [], ["008", 20, "1,25", "NA"], ["009", 30, None, "ZBOT"], ["010", 40, 2, "zbot"]]
    for row in [["Samples"], [], [None, *CLEAN.split()[0].split(",")], *([None, *row] for row in rows)]:
        book.active.append(row)
    book.active["D4"] = "0,5"
    book.create_sheet("Notes").append(["none"])
    book.save(content := io.BytesIO())
    with zipfile.ZipFile(tmp_path / "a.csv.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    packings = {"a.xlsx": content.getvalue(), "a.xlsx.xz": lzma.compress(content.getvalue())}
    for name, packed in (packings | {"b.csv.zip": (tmp_path / "a.csv.zip").read_bytes()}).items():
        samples = read(tmp_path, packed, name, id="sha")
        np.testing.assert_array_equal(samples.features, FEATURES)
        assert (samples.ids[0], samples.labels.tolist()) == ("007", ["zbot", "NA", "zbot", "zbot"])
    assert "Only 'Sheet' is read" in caplog.text


@pytest.mark.parametrize("cells", ["1,234.5;2,000", "1.234,5;2.000", "1\xa0234,5;2 000", "1'234.5;2'000"])
def test_thousands_marks_that_leave_no_doubt(tmp_path, cells):
    assert read(tmp_path, f"a;b;family\n{cells};x\n").features.tolist() == [[1234.5, 2000]]


@pytest.mark.parametrize(
    "content", ["a;family\n1.234;x\n2.000;x", "a;b;family\n1.234;0.5;x\n2;1;x", "a,family\n1.234,x\n2,x"]
)
def test_three_decimals_are_no_thousands(tmp_path, content):
    assert read(tmp_path, content).features[:, 0].tolist() == pytest.approx([1.234, 2])


@pytest.mark.parametrize("first", ["a,benign,,,\n", ""])
def test_a_header_need_not_name_the_notes(tmp_path, first):
    (tmp_path / "a.csv").write_text(f"Answers,,,,\nid,label,,,\n{first}b,benign,seen,by,me\nc,benign,ask,him,too\n")
    assert Table(tmp_path / "a.csv").text("id").tolist() == ["a", "b", "c"][not first :]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("1 -1 ? 1.0", ["1", "-1", "1"]),
        ("+1 -1 1.0e+00", [1, -1, 1]),
        ("1 1.0 0 unknown -1 NA", ["1", "1", "0", "unknown"]),
        ("1 -1.0 -1 unknown", ["1", "-1", "-1", "unknown"]),
    ],
)
def test_a_number_is_one_class_however_it_is_spelled(tmp_path, caplog, cells, labels):
    assert read(tmp_path, "a,family\n" + "".join(f"1,{cell}\n" for cell in cells.split())).labels.tolist() == labels
    assert ("'unknown' is a class too" in caplog.text) == ("unknown" in labels)


NAMES = st.text("ab Z0'\",;\t\n#é=", min_size=1, max_size=6).map(lambda text: f"x{text}x".replace("\n", "\ny"))
CELLS = st.one_of(st.none(), st.integers(-4000, 4000).map(lambda number: number / 4))


@given(
    st.lists(st.tuples(NAMES, CELLS, CELLS, st.booleans()), min_size=1, max_size=60),
    st.sampled_from([",.", ";.", ";,", ",,", "\t,", "|."]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["", "\ufeff", "A title\n", "\ufeffSamples; all, sorted\n\n"]),
    st.sampled_from(["", "?", "NA"]),
)
def test_any_dialect_comes_back(tmp_path_factory, rows, marks, ending, quoting, above, missing):
    writer = csv.writer(text := io.StringIO(), delimiter=marks[0], lineterminator="\r\n", quoting=quoting)
    writer.writerow(["sha", "a", "b", "family"])
    for name, *cells, is_spaced in rows:
        writer.writerow([name, *(missing if c is None else str(c).replace(".", marks[1]) for c in cells), "NA"])
        writer.writerows([[""] * 4] * is_spaced)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK", 200)
        patch.setattr(delimited, "_BLOCK_PER_COLUMN", 1)
        samples = read(tmp_path_factory.getbasetemp(), above + text.getvalue().replace("\r\n", ending), id="sha")
    assert samples.ids.tolist() == [row[0] for row in rows]
    np.testing.assert_array_equal(samples.features, np.array([row[1:3] for row in rows], float))


def months(tmp_path, cells, order=None):
    (tmp_path / "a.tsv").write_text("\n".join(["a\tseen", *(f"1\t{cell}" for cell in cells)]))
    return Table(tmp_path / "a.tsv").months("seen", order).tolist()


def test_spellings_of_dates(tmp_path):
    spellings = [
        "2020-04",
        "2020/4/3",
        "20200403",
        "202004",
        "04/2020",
        "3 April 2020",
        "Apr 3, 2020 1:05 PM",
        "Apr-20",
    ]
    spellings += ["03-Apr-20", "43924", "1585900000", "1585900000000", "2020-04-03 10:00:00 UTC"]
    spellings += ["2020-03-31T23:30:00-02:00", "Fri, 01 May 2020 00:30:00 +0100"]
    assert months(tmp_path, [*spellings, "", "?"]) == ["2020-04"] * len(spellings) + ["", ""]
    assert months(tmp_path, ["03.04.2020 09:15", "25.04.2020"]) == ["2020-04"] * 2
    assert months(tmp_path, ["4/3/20", "4/25/20 1:05 PM"]) == months(tmp_path, ["03/04/2020"] * 2, "dmy")
    pq.write_table(pa.table({"a": [date(2020, 4, 3)], "b": [datetime(2020, 4, 3, 1)]}), tmp_path / "a.parquet")
    assert [Table(tmp_path / "a.parquet").months(name).tolist() for name in "ab"] == [["2020-04"]] * 2
    assert months(tmp_path, ["201908291200", "2019082912", "20190829120000"]) == ["2019-08"] * 3
    assert [months(tmp_path, ["2019.1", other])[0] for other in ("2019.09", "2019.9")] == ["2019-10", "2019-01"]
    for cells, message in [
        (["2019082912", "2019083212"], "'2019082912' may be a date with its hour or a Unix time"),
        (["190829120000"], "'190829120000' is none"),
        (["2019.1", "2019.11"], "'2019.1' may be January, or October"),
        (["03/04/2020", "05/04/2020"], "'03/04/2020' can be read in several ways.*data.date_order"),
        (["25/04/2020", "26/04/2020", "04/25/2020"], "'04/25/2020' is none, or not with the day first"),
        (["2020-04-03", "2020"], "'2020' is none"),
        (["April"], "'April' is none"),
    ]:
        with pytest.raises(InputError, match=message):
            months(tmp_path, cells)


def test_labels_in_a_second_file_with_families_and_clean_labels(tmp_path, caplog):
    (tmp_path / "b.csv").write_text("Id;Class;true\nC;1;0\na;0;NA\nd;NA;1\nother;1;1\n")
    content = "name,size,avclass\na,1,\nb,2,x\nc,3,Agent  Tesla\nd,4,agent tesla\ne,5,agent tesla\n"
    options = {"label": None, "labels": str(tmp_path / "b.csv"), "families": "avclass", "clean_label": "true"}
    samples = read(tmp_path, content, **options)
    assert (samples.ids.tolist(), samples.features.tolist()) == (["a", "c"], [[1], [3]])
    assert (samples.labels.tolist(), samples.clean_labels.tolist()) == ([0, 1], [0, 0])
    assert samples.families.tolist() == ["", "agent tesla"]
    assert "3 unlabelled" in caplog.text
    assert "name no row, such as 'other'" in caplog.text
    for lines, message in [("a,0\nA,1", "labels 'a' both"), ("7,0", "No id in")]:
        (tmp_path / "b.csv").write_text(f"id,label\n{lines}")
        with pytest.raises(InputError, match=message):
            read(tmp_path, content, label=None, labels=options["labels"])


def test_text_columns_are_stored_with_the_model(tmp_path):
    lines = ["UPX,7,3,a", "upx ,7,4,a", "None,8,3,b", "?,8,4,b"] * 5
    (tmp_path / "a.csv").write_text("\n".join(["Packer,machine,size,y", *lines]))
    options = ["data=table", f"data.path={tmp_path}/a.csv", "data.label=y", "data.text=[machine]"]
    options.append("data.keep_copies_together=false")
    train(tmp_path, *options, "method=logistic_regression")
    model = malfit.load(tmp_path)
    assert model.features.columns == ["size", "Packer=none", "Packer=upx", "machine=7", "machine=8"]
    (tmp_path / "new.csv").write_text("machine;size;PACKER\n9;3;Upx\n8;4;Themida\n")
    assert read_rows(tmp_path / "new.csv", model, None)[0].tolist() == [[3, 0, 1, 0, 0], [4, 0, 0, 0, 1]]
    assert [verdict.verdict for verdict in malfit.predict(model, tmp_path / "new.csv")] == ["a", "b"]


def test_prediction_tells_of_empty_rows_and_columns(tmp_path, caplog):
    space = read(tmp_path, "a,b,machine,family\n1,2,7,x\n3,4,8.0,y\n", text="machine").space
    model = SimpleNamespace(features=space, needed_transform=lambda: None)
    (tmp_path / "new.csv").write_text("path,a,b,machine\np,1,,7.0\nq,,,8\nr,,,9\nExported by the lab,,,\n")
    features, known = read_rows(tmp_path / "new.csv", model, None)
    assert features[:, 2:].tolist() == [[1, 0], [0, 1], [0, 0], [0, 0]]
    assert known["status"].tolist() == ["ok", "ok", "ok", "empty"]
    assert "1 rows have no value" in caplog.text
    assert "may change verdicts: 'b'\n" in caplog.text


def test_rare_values_share_a_flag_that_empty_cells_lack(tmp_path):
    samples = read(tmp_path, "a,family\n,x\n" + "".join(f"v{n:03},x\n" * 2 for n in range(102)))
    assert samples.space.columns[-2:] == ["a=v099", "a=(Other)"]
    assert (samples.features[0].sum(), samples.features[:, -1].sum()) == (0, 4)


def test_totals_are_found_by_their_id(tmp_path):
    with pytest.raises(InputError, match="'Sum:', looks like totals"):
        read(tmp_path, CLEAN + "Sum:,100,3.75,4\n", id="sha")


def test_a_column_of_dates_is_all_that_a_monthly_method_needs(tmp_path, caplog):
    arrays = drifting(rows=30)
    days = [f"15/{month[5:]}/{month[:4]}" for month in arrays["months"]]
    lines = [f"{x[0]},{day},{y}" for x, day, y in zip(arrays["X"], days, arrays["y"], strict=True)]
    (tmp_path / "a.csv").write_text("\n".join(["a,seen,y", *lines]))
    options = ["data=table", f"data.path={tmp_path}/a.csv", "data.label=y", "method=active", "labels_per_month=5"]

    def later(*changes):
        return [month.name[-2:] for month in load_splits(resolve(config(*options, *changes))).months]

    with caplog.at_level("INFO"):
        assert later("data.time=seen") == ["03", "04", "05", "06"]
    assert "data.train_months=..2020-02, which has 33%" in caplog.text
    assert later("data.time=seen", "data.test_months=2020-05..") == ["05", "06"]
    assert later("data.time=seen", "method=svm") == []
    with pytest.raises(InputError, match=r"data\.time=NAME"):
        later("data.drop=[seen]")


def test_real_tables_work_as_they_are(real_data):
    for name, label, rows in [("Drebin215", "class", 15036), ("TUANDROMD", "Label", 4464), ("ClaMP*", "class", 5210)]:
        file = next(real_data.glob(f"tables/{name}.csv.gz"))
        splits = load_splits(resolve(config("data=table", f"data.path={file}", f"data.label={label}")))
        assert (len(splits.train.labels) + len(splits.test.labels), splits.class_count) == (rows, 2)
    with pytest.raises(InputError, match="has no column 'class'"):
        table.read(str(real_data / "tables/malgenome.csv.gz"), "class")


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
        ("a;family\n1.234;x\n987;y\n12.500;x\n", "column 'a', the point of 1.234 may mark thousands.*Save"),
        ("p,q,family\nx,y,a\n\ufeffp,q,family\nz,y,b\n", "repeats its header in row 1"),
        (CLEAN + ",100,3.75,Total\n", "'Total', looks like totals"),
        (CLEAN.replace(",NA", ', "NA'), "quote that is never closed"),
        (CLEAN.replace("1.25", "inf"), "inf in row 1, column 'entropy'"),
        (CLEAN.replace("size", "entropy"), "several columns named 'entropy'"),
        (CLEAN.replace("0.5", "-").replace("1.25", "-").replace("30,,", "30,-,"), "must hold numbers.*'-' in row 0"),
        (CLEAN.replace("0,", "0 KB,").replace("010 KB", "010"), "column 'size' must hold numbers.*data.text"),
        (CLEAN.replace(",NA", ',"NA'), "quote that is never closed"),
        (CLEAN.replace("\n008", ",1\n008"), "different numbers of cells.*007,10"),
        ("sha,a,family\n" + "".join(f"h{n},1,x\n" for n in range(30)), "'sha' has another value.*data.id"),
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
