import shutil
import tracemalloc

import numpy as np
import pytest

from datamodules.features.raw_files import RawBytes
from datamodules.io.read_once import read_once
from datamodules.sources import npz, table
from datamodules.sources.executables.folders import LabelledFolder
from malfit.cli import parse

MISSING = ["#N/A", "NULL", "nan", "None", "<NA>", "#VALUE!", "n/a", "-", "NA"]


def from_table(folder, cells, **options):
    (folder / "a.csv").write_text("a,y\n" + "".join(f"1,{cell}\n" for cell in cells))
    return table.read(str(folder / "a.csv"), "y", **options).labels.tolist()


def from_second_table(folder, cells, **options):
    (folder / "a.csv").write_text("id,a\n" + "".join(f"s{n},1\n" for n in range(len(cells))))
    (folder / "b.csv").write_text("id,label\n" + "".join(f"s{n},{cell}\n" for n, cell in enumerate(cells)))
    return table.read(str(folder / "a.csv"), None, labels=str(folder / "b.csv"), **options).labels.tolist()


def from_folder(folder, cells, **options):
    shutil.rmtree(folder / "files", ignore_errors=True)
    (folder / "files").mkdir()
    names = np.array([f"s{n:02}" for n in range(len(cells))])
    for name in names:
        (folder / "files" / name).write_text(name)
    (folder / "b.csv").write_text("id,label\n" + "".join(f"{n},{c}\n" for n, c in zip(names, cells, strict=True)))
    files = LabelledFolder(str(folder / "files"), str(folder / "b.csv"), None, None, **options)
    return files.read(RawBytes(1))[0].labels.tolist()


def from_archive(folder, cells, **options):
    np.savez(folder / "a.npz", X=np.eye(len(cells)), y=cells)
    return npz.read(str(folder / "a.npz"), **options).labels.tolist()


READERS = [from_table, from_second_table, from_folder, from_archive]


@pytest.mark.parametrize("read", READERS)
def test_missing_labels_are_left_out_and_counted(tmp_path, caplog, read):
    cells = ["benign", *MISSING, "malware"]
    assert read(tmp_path, cells) == ["benign", "malware"]
    assert "Left out 9 unlabelled rows" in caplog.text
    assert read(tmp_path, cells, released=True) == cells
    assert read(tmp_path, ["zbot", "NA", "#N/A", "emotet"]) == ["zbot", "NA", "emotet"]


@pytest.mark.parametrize("read", READERS)
def test_true_and_1_are_one_class(tmp_path, read):
    cells = ["TRUE", "1", "FALSE", "0"]
    assert list(map(str, read(tmp_path, cells))) == ["1", "1", "0", "0"]
    assert read(tmp_path, cells, released=True) == cells
    assert read(tmp_path, ["TRUE", "FALSE", "NA"]) == ["TRUE", "FALSE"]


def test_a_full_stop_makes_no_new_class(tmp_path):
    assert from_table(tmp_path, ["benign", "Benign.", "smurf."]) == ["benign", "benign", "smurf."]


def test_the_user_can_say_what_means_no_label(tmp_path):
    assert from_table(tmp_path, ["zbot", "NA", "None", "unknown"], no_label=["NA", "unknown"]) == ["zbot", "None"]


def test_both_sides_of_an_archive_and_its_clean_labels_agree(tmp_path):
    np.savez(tmp_path / "a.npz", X_train=np.eye(2), y_train=["1", "0"], X_test=np.eye(2), y_test=["TRUE", "nan"])
    np.savez(tmp_path / "b.npz", y_train=["FALSE", "null"])
    samples = npz.read(str(tmp_path / "a.npz"), str(tmp_path / "b.npz"))
    assert (samples.test.labels.tolist(), samples.clean_labels.tolist()) == (["1"], ["0", "0"])


def test_one_long_cell_widens_no_other_row(tmp_path):
    long, lines = "x" * 4000, (f"s{n},{n % 7},{'ab'[n % 2]},c,upx" for n in range(20_000))
    first = (f"{long}{n},1,{long}{n},{long},{long}" for n in range(2))
    (file := tmp_path / "a.csv").write_text("\n".join(["id,a,label,family,packer", *first, *lines]))
    tracemalloc.start()
    samples = read_once(lambda: table.read(str(file), "label", "id", families="family"), tmp_path / "once")
    report = parse(["audit", str(file), "--id", "id", "--families", "family"])()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6, "one padded column takes 320 MB"
    assert (samples.ids[:3].tolist(), len(set(samples.labels))) == ([f"{long}0", f"{long}1", "s0"], 4)
    assert "20,002 rows" in report
