import json
import stat
import sys

import numpy as np
import pytest
from support import blobs, board, drifting, ember_lines, launcher, read_csv, save_npz, train

import malfit
from datamodules.errors import InputError
from malfit.cli import main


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
    train(tmp_path / "run", "data=npz", "data.path=set.npz", "method=logistic_regression")
    assert malfit.predict(malfit.load("run", key="key"), "b.csv")[0].verdict == "b"
    (tmp_path / "c.csv").write_text("size,packer,more,label\n1,Mpress,2,b\n")
    with pytest.raises(SystemExit, match="other names"):
        share("apply c.csv --key key -o set.npz --append")


def test_a_key_is_private_and_never_overwritten(tmp_path, share):
    before = (tmp_path / "key").read_text()
    with pytest.raises(SystemExit, match="never overwritten"):
        share("keygen -o key")
    assert (tmp_path / "key").read_text() == before != (tmp_path / "other").read_text()
    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == 0o600
    (tmp_path / "key").write_text(before.replace(json.loads(before)["secret"][:8], "0" * 8))
    with pytest.raises(SystemExit, match="damaged"):
        share("apply a.npz --key key -o set.npz")


def test_share_train_add_and_predict(tmp_path, share):
    write_table(tmp_path / "a.csv", range(100))
    share("apply a.csv --id sha256 --key key -o set.npz")
    first = dict(np.load("set.npz"))
    assert set(first) == {"X", "y", "ids", "sharing"} and first["y"].tolist() != ["f0", "f1"] * 50
    assert train(tmp_path / "run", "data=npz", "data.path=set.npz", "method=decision_tree")["test/accuracy"] == 1
    train(
        tmp_path / "own",
        "data=table",
        "data.path=a.csv",
        "data.label=Label",
        "data.id=sha256",
        "transform=default",
        "transform.key_file=key",
    )
    secret = json.loads((tmp_path / "key").read_text())["secret"]
    for word in (secret, "alpha", "hash1"):
        assert not any(word.encode(code) in (tmp_path / "set.npz").read_bytes() for code in ("ascii", "utf-32-le"))
    written = b"".join(file.read_bytes() for file in tmp_path.glob("*/**/*") if file.is_file())
    assert secret.encode() not in written and bytes.fromhex(secret) not in written

    write_table(tmp_path / "b.csv", range(90, 120), "gamma,Label,beta,sha256,alpha")
    assert "Added 20 rows" in share("apply b.csv --id sha256 --key key -o set.npz --append")
    write_table(tmp_path / "c.csv", range(120))
    share("apply c.csv --id sha256 --key key -o whole.npz")
    assert all(np.array_equal(np.load("set.npz")[key], np.load("whole.npz")[key]) for key in ("X", "y", "ids"))
    for line, message in [
        ("other -o set.npz --append", "wrong key"),
        ("key -o set.npz", "would lose"),
        ("key -o set.npz --append --drop beta", "other names"),
    ]:
        with pytest.raises(SystemExit, match=message):
            share(f"apply b.csv --id sha256 --key {line}")

    assert [v.verdict for v in malfit.predict(malfit.load("run", key="key"), "b.csv")] == ["f0", "f1"] * 15
    assert [v.verdict for v in malfit.predict("run", "set.npz")] == np.load("set.npz")["y"].tolist()
    share("apply a.csv --id sha256 --key other -o foreign.npz")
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
    assert "families" not in np.load("set.npz")
    options = ["data.protocol=months", "data.train_months=..2020-02", "method=static", "learner=svm", "data=npz"]
    shared = train(tmp_path, *options, "data.path=set.npz")
    direct = train(tmp_path, *options, "data.path=a.npz", "transform=default", "transform.key_file=key")
    assert shared["months/mean_f1"] == pytest.approx(direct["months/mean_f1"], abs=0.02)


@pytest.mark.parametrize("preset", ["default", "f2t2", "f9t9", "f9t9_simhash"])
def test_a_model_of_shared_records_judges_executables(tmp_path, share, preset):
    (tmp_path / "a.jsonl").write_text("\n".join(ember_lines([0, 1] * 20, ["2018-01"] * 40, [""] * 40)))
    share(f"apply a.jsonl --key key -o set.npz --transform {preset}")
    assert np.load("set.npz")["X"].shape == (40, 1408 if preset == "f2t2" else 2381)
    train(tmp_path, "data=npz", "data.path=set.npz", "method=svm")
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
