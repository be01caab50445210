import json
import shutil
import stat
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from support import blobs, board, drifting, ember_lines, launcher, read_csv, save_npz, train

import malfit
from datamodules.errors import InputError
from datamodules.raw import contents_of
from datamodules.transforms.sharing.blanking import blanked
from datamodules.transforms.sharing.blocks import Blocks
from datamodules.transforms.sharing.keys import Key
from malfit.cli import main

WITH_COPIES = "data.keep_copies_together=false"


@pytest.fixture
def share(tmp_path, monkeypatch, capsys):
    """Runs `malfit share ...` in `tmp_path`, which has the keys `key` and `other`."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["malfit", "share", *line.split()])
        main()
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("secrets.token_bytes", np.random.default_rng(0).bytes)
    run("keygen -o key")
    run("keygen -o other")
    return run


def described(file):
    return json.loads(str(np.load(file)["sharing"]))


def write_table(path, rows, header="sha256,alpha,beta,gamma,Label"):
    values = {"sha256": "hash{0}", "alpha": "{1}", "beta": "{2}", "gamma": "{4}", "Label": "f{3}"}
    line = ",".join(values[name] for name in header.split(","))
    path.write_text("\n".join([header, *(line.format(n, 900 * (n % 2), n % 3, n % 2, n % 4) for n in rows)]))


def test_a_set_hides_the_values_of_text_columns(tmp_path, share):
    (tmp_path / "a.csv").write_text("packer,size,label\n" + "Themida,1,a\nMpress,1,b\n" * 10)
    (tmp_path / "b.csv").write_text("size,Packer,label\n1,MPRESS,b\n1,Unheard,a\n")
    share("apply a.csv --key key -o set.npz")
    assert "Added 2 rows" in share("apply b.csv --key key -o set.npz --append")
    stored = np.load("set.npz")
    assert not any(word in str(stored["sharing"]).lower() for word in ("packer", "themida", "mpress"))
    assert len(np.unique(stored["X"], axis=0)) == 3
    train(tmp_path / "run", "data=npz", "data.path=set.npz", "method=logistic_regression", WITH_COPIES)
    assert malfit.predict(malfit.load("run", key="key"), "b.csv")[0].verdict == "b"
    (tmp_path / "c.csv").write_text("size,packer,more,label\n1,Mpress,2,b\n")
    with pytest.raises(SystemExit, match="other names"):
        share("apply c.csv --key key -o set.npz --append")


def test_rows_are_appended_from_the_chosen_sheet(share):
    book = openpyxl.Workbook()
    for number in range(20):
        book.active.append(["A longer sheet", f"note {number}"])
    for name in ("March", "April"):
        sheet = book.create_sheet(name)
        for row in [["packer", "size", "label"], ["upx", len(book.sheetnames), "a"], ["none", 9, "b"]]:
            sheet.append(row)
    book.save("a.xlsx")
    share("apply a.xlsx --sheet March --key key -o set.npz")
    assert "Added 2 rows" in share("apply a.xlsx --sheet April --key key -o set.npz --append")


def test_a_key_is_private_and_never_overwritten(tmp_path, share):
    before = (tmp_path / "key").read_text()
    with pytest.raises(SystemExit, match="never overwritten"):
        share("keygen -o key")
    assert (tmp_path / "key").read_text() == before != (tmp_path / "other").read_text()
    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == 0o600
    (tmp_path / "key").write_text(before.replace(json.loads(before)["secret"][:8], "0" * 8))
    with pytest.raises(SystemExit, match="damaged"):
        share("apply a.npz --key key -o set.npz")
    (tmp_path / "key").write_text(json.dumps(json.loads(before) | {"format_version": 2}))
    with pytest.raises(SystemExit, match="needs a newer malfit"):
        share("apply a.npz --key key -o set.npz")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("numbers=sums", "transform.numbers=sums is not known. Choose from: matrix, blocks, none"),
        ("matrices=65", "transform.matrices=65 must be between 1 and 64"),
        ("modulus=2.5", "transform.modulus=2.5 must be a whole number"),
        ("window=65 --set blocks=hash", "transform.window=65 must be between 1 and 64"),
        ("log=maybe", "transform.log=maybe is not known"),
        ("groups=imports", "transform.groups must be a list"),
    ],
)
def test_settings_out_of_range_are_refused(share, changes, message):
    with pytest.raises(SystemExit, match=message):
        share(f"apply a.npz --key key -o set.npz --set {changes}")


def test_share_train_add_and_predict(tmp_path, share):
    write_table(tmp_path / "a.csv", range(100))
    known = "--id sha256 --keep alpha --keep gamma"
    share(f"apply a.csv {known} --key key -o set.npz")
    first = dict(np.load("set.npz"))
    assert set(first) == {"X", "y", "ids", "sharing"} and first["y"].tolist() != ["f0", "f1"] * 50
    assert train(tmp_path / "run", "data=npz", "data.path=set.npz", "method=decision_tree")["test/accuracy"] == 1
    train(
        tmp_path / "own",
        "data=table",
        "data.path=a.csv",
        "data.label=Label",
        "data.id=sha256",
        "data.keep=[alpha,gamma]",
        "transform=default",
        "transform.key_file=key",
    )
    secret = json.loads((tmp_path / "key").read_text())["secret"]
    for word in (secret, "alpha", "hash1"):
        assert not any(word.encode(code) in (tmp_path / "set.npz").read_bytes() for code in ("ascii", "utf-32-le"))
    written = b"".join(file.read_bytes() for file in tmp_path.glob("*/**/*") if file.is_file())
    assert secret.encode() not in written and bytes.fromhex(secret) not in written

    write_table(tmp_path / "b.csv", range(90, 120), "gamma,Label,beta,sha256,alpha")
    assert "Added 20 rows" in share(f"apply b.csv {known} --key key -o set.npz --append")
    write_table(tmp_path / "c.csv", range(120))
    share(f"apply c.csv {known} --key key -o whole.npz")
    assert all(np.array_equal(np.load("set.npz")[key], np.load("whole.npz")[key]) for key in ("X", "y", "ids"))
    for line, message in [
        ("other -o set.npz --append", "wrong key"),
        ("key -o set.npz", "would lose"),
        ("key -o set.npz --append --drop beta", "other names"),
    ]:
        with pytest.raises(SystemExit, match=message):
            share(f"apply b.csv {known} --key {line}")

    assert [v.verdict for v in malfit.predict(malfit.load("run", key="key"), "b.csv")] == ["f0", "f1"] * 15
    assert [v.verdict for v in malfit.predict("run", "set.npz")] == np.load("set.npz")["y"].tolist()
    share(f"apply a.csv {known} --key other -o foreign.npz")
    fingerprint = json.loads((tmp_path / "key").read_text())["fingerprint"]
    for refused in (
        lambda: malfit.predict("run", "b.csv"),
        lambda: malfit.load("run").predict([[1, 2, 3]]),
        lambda: malfit.load("run", key="other"),
        lambda: malfit.predict("run", "foreign.npz"),
    ):
        with pytest.raises(InputError, match=fingerprint):
            refused()


def test_no_command_loses_rows_or_a_key(tmp_path, share):
    flags = {"X": np.eye(2)[[0, 1] * 10], "y": [0, 1] * 10}
    np.savez("a.npz", **flags, months=["2020-01-03 12:33:11"] * 20)
    np.savez("b.npz", **flags, months=["2020-01"] * 10 + ["2020-02"] * 10)
    share("apply a.npz --key key -o set.npz")
    assert ["Added 20" in share("apply b.npz --key key -o set.npz --append") for _ in "12"] == [True, False]
    assert (set(np.load("set.npz")["months"]), len(set(np.load("set.npz")["ids"]))) == ({"2020-01", "2020-02"}, 40)
    before = [(tmp_path / name).read_bytes() for name in ("key", "set.npz")]
    for line in ("apply a.npz -o set.npz", "apply a.npz -o b.npz", "audit a.npz -o set.npz", "audit a.npz -o key"):
        with pytest.raises(SystemExit, match="Error"):
            share(f"{line} --key key")
    with pytest.raises(SystemExit, match="ember_v2 has 2381 features"):
        share("apply a.npz --key key -o new.npz --features ember_v2")
    assert before == [(tmp_path / name).read_bytes() for name in ("key", "set.npz")]


def test_a_tables_dates_become_months(tmp_path, share):
    (tmp_path / "a.csv").write_text("seen,a,label\n2020-01-31 23:30-02:00,1,x\n2020-03,2,y\n")
    share("apply a.csv --time seen --key key -o set.npz")
    assert sorted(np.load("set.npz")["months"]) == ["2020-02", "2020-03"]


def test_a_set_keeps_its_months(tmp_path, share):
    np.savez("a.npz", **drifting())
    share("apply a.npz --key key -o set.npz")
    assert "families" not in np.load("set.npz") and described("set.npz")["format_version"] == 1
    options = ["data.protocol=months", "data.train_months=..2020-02", "method=static", "learner=svm", "data=npz"]
    shared = train(tmp_path, *options, "data.path=set.npz")
    direct = train(tmp_path, *options, "data.path=a.npz", "transform=default", "transform.key_file=key")
    assert shared["months/mean_f1"] == pytest.approx(direct["months/mean_f1"], abs=0.02)


@pytest.mark.parametrize("preset", ["default", "f2t2", "f9t9", "f9t9_simhash"])
def test_a_model_of_shared_records_judges_executables(tmp_path, share, preset):
    (tmp_path / "a.jsonl").write_text("\n".join(ember_lines([0, 1] * 20, ["2018-01"] * 40, [""] * 40)))
    share(f"apply a.jsonl --key key -o set.npz --transform {preset}")
    assert np.load("set.npz")["X"].shape == (40, 1408 if preset == "f2t2" else 2381)
    train(tmp_path, "data=npz", "data.path=set.npz", "method=svm", WITH_COPIES)
    for name in ("t32.exe", "t64-arm.exe"):
        (tmp_path / name).write_bytes(launcher(name))
    model = malfit.load(tmp_path, key="key")
    assert [v.verdict for v in malfit.predict(model, ["t32.exe", "t64-arm.exe", "a.jsonl"])] == [0, 1] * 21


def test_raw_bytes_are_blanked_and_audited(tmp_path, share):
    for number in range(12):
        (tmp_path / f"in/{number % 2}").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"in/{number % 2}/{number}").write_bytes(
            b"\0\0\0\0 the same\0\0\0 " + f"10.0.0.{10 + number}".encode()
        )
    share("apply in --features bytes --size 40 --key key -o set.npz")
    assert len(np.unique(np.load("set.npz")["X"], axis=0)) == 1
    share("audit in --features bytes --size 40 --key key -o audit.json --set blank=false")
    found = json.loads((tmp_path / "audit.json").read_text())
    assert (found["text_read/1"], found["matched_by_size"]) == (1, 0)


def test_the_audit_sees_what_known_rows_reveal(tmp_path, share):
    np.savez("a.npz", **blobs(sizes=[700] * 3))
    assert "reconstructed by a reader who has matched 100 rows" in share("audit a.npz --key key -o linear.json")
    share("audit a.npz --key key -o hashed.json --transform hash")
    linear, hashed = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("linear", "hashed"))
    assert linear["reconstructed/10"] < linear["reconstructed/1000"] > 0.6 > 0.1 > hashed["reconstructed/1000"]
    assert linear["accuracy/lost"] < 0.03 < 0.4 < hashed["accuracy/lost"]
    assert linear["collisions"] == linear["unchanged_columns"] == 0


def test_cross_validation_tests_each_row_once_and_another_key_is_useless(tmp_path):
    arrays = blobs(sizes=[100] * 4)
    options = [
        *save_npz(tmp_path / "a.npz", {"X": arrays["X_train"], "y": arrays["y_train"]}),
        "method=svm",
        "data.folds=3",
    ]
    metrics = train(tmp_path, *options, "transform=default")
    assert sorted(int(line["id"]) for line in read_csv(tmp_path / "predictions.csv")) == list(range(400))
    folds = [board(tmp_path / f"fold{n}").Scalars("test/accuracy")[0].value for n in range(3)]
    assert metrics["test/accuracy"] == pytest.approx(np.mean(folds)) and metrics["test/accuracy"] > 0.95
    assert (malfit.load(tmp_path / "fold0").predict(arrays["X_train"]) == arrays["y_train"]).mean() > 0.95
    assert train(tmp_path, *options, "transform=default", "transform.test=other_key")["test/accuracy"] < 0.6


def test_leaving_a_family_out(tmp_path):
    arrays = blobs(sizes=(150, 80, 60))
    rows = {"X": arrays["X_train"], "y": arrays["y_train"] > 0, "families": np.array(["", "a", "b"])[arrays["y_train"]]}
    rows["X"][arrays["y_train"] == 2] = rows["X"][arrays["y_train"] == 0][:60] + 9 * np.eye(20)[0]
    options = [*save_npz(tmp_path / "a.npz", rows), "method=svm", "data.family=1"]
    seen, unseen = (train(tmp_path, *options, f"data.leave_out={out}")["test/family_recall"] for out in (False, True))
    assert seen > unseen + 0.5


def write_files(folder, count=24):
    """Executables of different lengths, which share most of their text."""
    for number in range(count):
        (own := folder / str(number % 2)).mkdir(parents=True, exist_ok=True)
        content = launcher(f"t{32 + 32 * (number % 2)}.exe")
        (own / f"{number}.exe").write_bytes(content[: 70_000 + 100 * number])


def test_raw_bytes_give_away_no_text_and_no_length(tmp_path, share):
    write_files(tmp_path / "in")
    found = {}
    for name in ("default", "paper_raw"):
        share(f"audit in --features bytes --size 80000 --key key -o audit.json --transform {name}")
        found[name] = json.loads((tmp_path / "audit.json").read_text())
    for key in ("matched_by_size", "matched_by_runs", "text_read/10"):
        assert found["default"][key] == 0 and found["paper_raw"][key] > 0.8
    share("apply in --features bytes --size 80000 --key key -o set.npz")
    assert set(np.count_nonzero(np.load("set.npz")["X"], axis=1)) == {2**15}
    assert described("set.npz")["format_version"] == 2


def test_the_audit_finds_files_by_their_repeated_blocks(tmp_path, share):
    rng = np.random.default_rng(0)
    (tmp_path / "in/a").mkdir(parents=True)
    for number in range(12):
        (tmp_path / f"in/a/{number}").write_bytes(rng.choice(rng.integers(0xE0, 0xF8, (200, 4), "u1"), 400).tobytes())
    share("audit in --features bytes --key key -o audit.json")
    found = json.loads((tmp_path / "audit.json").read_text())
    assert (found["matched_by_size"], found["matched_by_repeats"]) == (0, 1)


def test_a_set_of_version_1_keeps_its_own_settings(tmp_path, share):
    write_files(tmp_path / "in", 2)
    share("apply in --features bytes --size 71000 --key key -o set.npz --transform paper_raw")
    before = described("set.npz")
    assert before["format_version"] == 1 and "hide_length" not in before["space"]["transform"]["settings"]
    write_files(tmp_path / "in", 4)
    assert "Added 2 rows" in share("apply in --features bytes --size 71000 --key key -o set.npz --append")
    blocks = Blocks(Key.load("key", "key"), "minhash", 4, 2)
    expected = {blocks(blanked(file.read_bytes())) for file in tmp_path.glob("in/*/*")}
    assert set(contents_of(np.load("set.npz")["X"])) == expected and described("set.npz") == before


@pytest.mark.parametrize("cells", [(0, 40), ("none", "many")])
def test_a_leaking_column_stops_apply_and_append(tmp_path, share, cells):
    for name, first in [("a", 0), ("b", 200)]:
        rows = (f"h{n},{n % 7},{cells[n % 2]},{'xy'[n % 2]}\n" for n in range(first, first + 200))
        (tmp_path / f"{name}.csv").write_text("id,size,Detections,label\n" + "".join(rows))
    for line in ("apply a.csv", "apply b.csv --append"):
        before = [file.read_bytes() for file in tmp_path.glob("*.npz")]
        with pytest.raises(SystemExit, match="Detections"):
            share(f"{line} --id id --key key -o set.npz")
        assert before == [file.read_bytes() for file in tmp_path.glob("*.npz")]
        assert "200 rows" in share(f"{line} --id id --key key -o set.npz --keep detections")


def test_unlabelled_rows_are_shared(share):
    np.savez("a.npz", X=blobs()["X_train"])
    assert "Wrote 462 rows" in share("apply a.npz --key key -o set.npz")


def test_families_are_shared_on_request_and_never_lost(tmp_path, share):
    def apply(rows, options, families=("", "emotet", "zbot")):
        lines = (f"h{n},{(0, 900, -900)[n % 3]},{n % 11},{min(1, n % 3)},{families[n % 3]}\n" for n in rows)
        (tmp_path / "a.csv").write_text("id,a,b,label,Kind\n" + "".join(lines))
        return share(f"apply a.csv --id id --key key -o set.npz {options}")

    apply(range(30), "--families kind")
    assert "Added 30" in apply(range(60), "--families kind --append")
    assert "Added 3 " in apply(range(63), "--drop kind --append")
    assert Counter(np.load("set.npz")["families"].tolist()) == {"": 23, "emotet": 20, "zbot": 20}
    assert described("set.npz")["format_version"] == 2
    metrics = train(tmp_path / "run", "data=npz", "data.path=set.npz", "data.target=family", "method=decision_tree")
    assert metrics["test/accuracy"] == 1 and malfit.load("run").classes.tolist() == ["emotet", "zbot"]
    with pytest.raises(SystemExit, match="20 of these samples with other families"):
        apply(range(60), "--families kind --append", ("", "emotet", "zeus"))
    with pytest.raises(SystemExit, match="families that this command would lose"):
        apply(range(63), "--drop kind")


def test_a_folders_families_come_from_its_table_of_labels(tmp_path, share, caplog):
    write_files(tmp_path / "in", 4)
    (tmp_path / "labels.csv").write_text("name,label,family\n0,good,\n1,bad,zbot\n2,good,\n3,bad,emotet\n")
    line = "apply in --features bytes --size 100 --key key -o set.npz --families family"
    with pytest.raises(SystemExit, match="has no families"):
        share(line)
    share(f"{line} --labels labels.csv")
    pairs = zip(np.load("set.npz")["y"], np.load("set.npz")["families"], strict=True)
    assert sorted(pairs) == [("bad", "emotet"), ("bad", "zbot"), ("good", ""), ("good", "")]
    assert "Left out" not in caplog.text


def test_nothing_that_a_user_made_is_replaced(tmp_path, share):
    write_table(tmp_path / "a.csv", range(20))
    share("apply a.csv --id sha256 --key key -o set.npz")
    np.savez("set.npz", **dict(np.load("set.npz")), notes=np.arange(20))
    shutil.copy("other", "other.json")
    shutil.copytree(Path(__file__).parents[1] / "formats/v1/linear", "model")
    before = {file: file.read_bytes() for file in tmp_path.rglob("[!.]*") if file.is_file()}
    for line, message in [
        ("apply -o set.npz", "holds notes"),
        ("apply -o set.npz --append", "holds notes"),
        ("apply -o model/set.npz", "among the files of the model"),
        ("audit -o other.json", "no record"),
        ("audit -o model/model.json", "among the files of the model"),
    ]:
        with pytest.raises(SystemExit, match=message):
            share(f"{line} a.csv --id sha256 --key key")
    with pytest.raises(SystemExit, match="among the files of the model"):
        share("keygen -o model/key")
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("[!.]*") if file.is_file()}


def test_keygen_removes_the_draft_of_a_killed_one(tmp_path, share):
    (draft := tmp_path / ".partial-abcd1234").mkdir()
    (draft / "key").write_text("secret")
    share("keygen -o third")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["key", "other", "third"]
