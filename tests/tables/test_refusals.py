import io
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from support import config, read_csv, train

import malfit
from datamodules.errors import InputError
from datamodules.io.jsonl import map_lines
from datamodules.sources import npz, table
from datamodules.tables import Table
from malfit.cli import parse
from malfit.training.config.resolving import resolve
from malfit.training.source import load_splits

RNG = np.random.default_rng(0)
Y = np.arange(60) % 2
X = (RNG.normal(size=(60, 3)) + Y[:, None]).round(2)
AWKWARD = ["it's", "a b,[c]=${d}", 'say "x"\\', "null", "имя", "no\xa0break"]


def write_strays(file):
    columns = {"y": Y, "a": ["1(1)", *X[1:, 0]], "b": [*X[1:, 1], "inf"], "c": ["-"] * 40 + list(X[40:, 2])}
    columns |= {"seen": ["2020-01-15"] * 60, "size": [f"{n} KB" for n in range(60)], "old": Y}
    columns |= {name: [f"org.a{n}" for n in range(60)] for name in AWKWARD}
    rows = [columns, *zip(*columns.values(), strict=True)]
    file.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), "utf-8")


def test_one_message_lists_every_column_and_its_arguments_work(tmp_path):
    write_strays(file := tmp_path / "a.tsv")
    options = ["data=table", f"data.path={file}", "data.label=y", "method=logistic_regression"]
    with pytest.raises(InputError) as refusal:
        load_splits(resolve(config(*options, "data.drop=[old]")))
    message = str(refusal.value)
    for part in ["11 faults", "'1(1)' in row 0", "inf in row 59, column 'b'", "'seen' holds dates", "'size' must hold"]:
        assert part in message
    pasted = message.split("add to the command: ")[1]
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\n' {pasted}"], encoding="utf-8").splitlines()
    train(tmp_path / "run", *options, *words)
    model = malfit.load(tmp_path / "run")
    assert model.features.columns == ["a", "b", "c"]
    (tmp_path / "new.csv").write_text("a,b,c\noops,inf,2\n,,2\n")
    stray, empty = malfit.predict(model, tmp_path / "new.csv")
    assert (stray.status, stray.confidence) == ("ok", empty.confidence)


def test_the_command_in_a_message_works_when_pasted(tmp_path):
    write_strays(file := tmp_path / "a (1).tsv")
    command = [sys.executable, "-m", "malfit", "audit", file, "--label", "y", "--drop", "old"]
    message = subprocess.run(command, capture_output=True, encoding="utf-8").stderr
    pasted = subprocess.run(["bash", "-c", message.split(", run: ")[1]], capture_output=True, encoding="utf-8")
    assert "60 rows, 3 features" in pasted.stdout


def test_missing_columns_are_named_at_once(tmp_path):
    write_strays(file := tmp_path / "a.tsv")
    with pytest.raises(InputError, match="no column 'label', 'sha', 'gone'"):
        table.read(str(file), "label", "sha", drop=["gone"])


@pytest.mark.parametrize("features", [X, (X > 0.5).astype(int)])
def test_a_table_without_a_header(tmp_path, features):
    lines = [",".join(map(str, [f"app{n}", y, *x])) + "\n" for n, (y, x) in enumerate(zip(Y, features, strict=True))]
    (file := tmp_path / "a.csv").write_text("".join(lines))
    for label in (None, "label"):
        with pytest.raises(InputError, match=r"first row is data.*by number, from 0 to 4"):
            table.read(str(file), label)
    train(tmp_path / "run", "data=table", f"data.path={file}", "data.label=1", "data.id=0", "method=svm")
    verdicts = malfit.predict(model := malfit.load(tmp_path / "run"), file, id="0")
    assert [own.verdict for own in verdicts] == model.predict(features).tolist()
    file.write_text("app,9,10,11,12\n")
    assert malfit.predict(model, file)[0].verdict == model.predict([[10, 11, 12]])[0]


@pytest.mark.parametrize("header", ["0,1,2,label", "17,3,42,label", "0,1,2,3", "a,b,c,malware", "0,1,2,"])
def test_numbers_can_name_columns(tmp_path, header):
    (tmp_path / "a.csv").write_text(f"{header}\n1,0,1,malware\n0,1,1,benign\n")
    assert (Table(tmp_path / "a.csv").row_count, Table(tmp_path / "a.csv", header=False).row_count) == (2, 3)


@pytest.mark.parametrize(
    "content",
    [
        '"a" "b c" "y"\n"1" 1 NA "x, y"\n"7" 2 0.5 "z"\n',
        '"a","b c","y"\n"one",1,NA,"x, y"\n"two",2,0.5,"z"\n',
        "a\tb c\ty\n1\t1\tNA\tx, y\n2\t2\t0.5\tz\n",
        ' a  "b c" y\n 1  NA    "x, y"\n 2  0.5   z\n',
    ],
)
def test_tables_from_r(tmp_path, content):
    (tmp_path / "a.txt").write_text(content)
    samples = table.read(str(tmp_path / "a.txt"), "y")
    assert (samples.space.columns, samples.labels.tolist()) == (["a", "b c"], ["x, y", "z"])
    np.testing.assert_array_equal(samples.features, [[1, np.nan], [2, 0.5]])


@pytest.mark.parametrize("read", [Table, npz.read, lambda file: list(map_lines(file, dict, len, 1))])
def test_pointers_and_tar_archives_are_named(tmp_path, read):
    for name in ("a.npz", "a.csv.gz", "a.zip"):
        (tmp_path / name).write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{0:064}\nsize 12\n")
        with pytest.raises(InputError, match="Git LFS pointer"):
            read(tmp_path / name)
    np.savez(content := io.BytesIO(), X=X, y=Y)
    (tmp_path / "a.npz").write_bytes(content.getvalue())
    for name, mode in [("a.tar", "w"), ("a.tar.bz2", "w:bz2"), ("a.tgz", "w:gz")]:
        with tarfile.open(tmp_path / name, mode) as archive:
            archive.add(tmp_path / "a.npz", "a.npz")
        with pytest.raises(InputError, match="tar archive"):
            read(tmp_path / name)


def test_an_archive_of_training_rows_alone(tmp_path):
    np.savez(tmp_path / "a.npz", X_train=X, y_train=Y)
    splits = load_splits(resolve(config("data=npz", f"data.path={tmp_path}/a.npz")))
    assert (len(splits.train.labels), len(splits.test.labels)) == (48, 12)


def test_a_sheet_can_be_chosen(tmp_path):
    book = openpyxl.Workbook()
    for sheet, count in [(book.active, 60), (book.create_sheet("2020"), 40)]:
        for row in [["a", "b", "c", "label"], *np.c_[X, Y][:count].tolist()]:
            sheet.append(row)
    book.save(file := tmp_path / "a.xlsx")
    train(tmp_path / "run", "data=table", f"data.path={file}", "data.label=label", "data.sheet=2020", "method=svm")
    assert len(read_csv(tmp_path / "run/predictions.csv")) == 8
    assert "40 rows" in parse(["audit", str(file), "--sheet", "2020"])()
    assert "40 ok" in parse(["predict", f"{tmp_path}/run", str(file), "--sheet", "2020", "-o", f"{tmp_path}/b.csv"])()
    with pytest.raises(InputError, match=r"no sheet 'May'\. Its sheets are: 'Sheet', '2020'"):
        Table(file, "May")


@pytest.mark.parametrize("name", ["table.txt", "table.zip"])
def test_every_command_takes_a_table_whose_name_does_not_say_so(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("table.txt").write_text("a\tb\ty\n" + "".join(f"{n % 7}\t{n}\t{n % 2}\n" for n in range(40)))
    with zipfile.ZipFile("table.zip", "w") as archive:
        archive.write("table.txt")
    train(Path("run"), "method=svm", "data=table", f"data.path={name}", "data.label=y")
    assert "40 rows, 2 features" in parse(["audit", name, "--label", "y"])()
    assert "40 ok" in parse(["predict", "run", name, "-o", "verdicts.csv"])()
