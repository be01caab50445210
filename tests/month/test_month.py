import json
import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support import drifting, launcher, malfit_command, read_csv, save_months, train

import malfit
from datamodules.errors import InputError
from malfit.cli import parse
from malfit.commands.month.state import opened

ARRAYS = drifting(months=6)
ARRAYS["X"][1::7] = ARRAYS["X"][::7][: len(ARRAYS["X"][1::7])]  # Copies, some of them with another label.
NAMES = np.array(["benign", "malware"])


def month(*arguments):
    return parse(["month", *map(str, arguments)])()


def write(name, rows, header="id,label"):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return name


def batch(number):
    rows = ARRAYS["X"][200 * number : 200 * number + 200]
    np.savez(f"m{number}.npz", X=rows, sha256=[f"s{200 * number + row}" for row in range(200)])
    return f"m{number}.npz"


def truth(ids):
    return [(own, NAMES[ARRAYS["y"][int(own[1:])]]) for own in ids]


def inverted(ids):
    return [(own, NAMES[1 - ARRAYS["y"][int(own[1:])]]) for own in ids]


def probabilities(folder):
    return malfit.load(folder).predict_proba(ARRAYS["X"]).tolist()


def refused(*arguments):
    with pytest.raises(InputError, match=r"not( be)? promoted") as error:
        month("update", "lab", *arguments)
    return str(error.value)


def queries(name, *options):
    month("export", "lab", "-o", name, *options)
    return [line["id"] for line in read_csv(Path(name))]


def ledger():
    return json.loads(Path("lab/state.json").read_text())


def files():
    return {path: path.read_bytes() for path in Path("lab").rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Scout after its first later month, and the options of that run."""
    folder = tmp_path_factory.mktemp("run")
    options = [*save_months(folder / "all.npz", ARRAYS | {"y": NAMES[ARRAYS["y"]]}), "method=scout", "seed=4"]
    train(folder, *options, "labels_per_month=12", "data.test_months=2020-03")
    return folder, options


@pytest.fixture
def lab(run, tmp_path, monkeypatch):
    """The working folder has a state with one scored batch."""
    monkeypatch.chdir(tmp_path)
    month("start", "lab", run[0])
    month("score", "lab", batch(3), "-o", "v3.csv")


def test_it_gives_the_predictions_of_the_experiment(run, lab):
    train(Path("whole"), *run[1], "labels_per_month=12")
    for number in (3, 4):
        month("import", "lab", write(f"a{number}.csv", truth(queries(f"q{number}.csv", "-n", 12))[::-1]))
        month("update", "lab")
        month("score", "lab", batch(number + 1), "-o", f"v{number + 1}.csv")
    own = [(line["verdict"], line["confidence"]) for n in (3, 4, 5) for line in read_csv(Path(f"v{n}.csv"))]
    assert own == [(line["predicted"], line["confidence"]) for line in read_csv(Path("whole/predictions.csv"))[200:]]
    for scoring, line in zip(ledger()["batches"], read_csv(Path("whole/month_details.csv"))[1:], strict=True):
        expected = [float(line[key]) for key in ("drift", "threshold_at_1%")]
        assert [scoring["drift"], *scoring["thresholds"].values()] == pytest.approx(expected, abs=1e-6)
    assert malfit.load("lab").predict(ARRAYS["X"][1000:]).tolist() == [verdict for verdict, _ in own[400:]]
    assert "Model 2 is in use" in month("status", "lab", "-o", "status.png") and Path("status.png").stat().st_size
    month("status", "lab", "-o", "status.csv")
    assert int(read_csv(Path("status.csv"))[2]["alarms_at_1%"]) == sum(
        int(x["alarm_at_1%"]) for x in read_csv(Path("v5.csv"))
    )


def test_an_export_has_the_chances_of_the_model_in_use(lab):
    for number in range(2):
        asked = queries(f"q{number}.csv", "-n", 12)
        expected = malfit.load("lab").predict_proba(ARRAYS["X"][[int(own[1:]) for own in asked]])[:, 1]
        probabilities = [float(line["chance_of_malware"]) for line in read_csv(Path(f"q{number}.csv"))]
        assert probabilities == pytest.approx(expected, abs=1e-3)
        month("import", "lab", write(f"a{number}.csv", truth(asked)))
        month("update", "lab")
    assert ledger()["current"] == 2


def test_answers_may_be_partial_late_corrected_and_withdrawn(lab):
    asked = queries("q.csv", "-n", 6)
    part = write("part.csv", [*truth(asked[:3]), *((own, "") for own in asked[3:])])
    assert "3 new, 3 left blank" in month("import", "lab", part)
    assert not set(queries("more.csv", "-n", 200)) & set(asked[:3])
    month("score", "lab", batch(4))
    assert "3 unchanged, 3 new" in month("import", "lab", write("late.csv", truth(asked)))
    row = ARRAYS["X"][[int(asked[0][1:])]]
    for number, name in enumerate([NAMES[1 - ARRAYS["y"][int(asked[0][1:])]], truth(asked)[0][1]]):
        assert "1 corrected" in month("import", "lab", write(f"fix{number}.csv", [(asked[0], name)]), "--again")
        month("update", "lab")
        assert malfit.load("lab").predict(row) == [name]
    for name in ("fix1.csv", "fix0.csv"):
        assert "1 withdrawn" in month("import", "lab", name, "--withdraw")
    assert "3 withdrawn, 3 left blank" in month("import", "lab", part, "--withdraw")
    assert "3 withdrawn" in month("import", "lab", "late.csv", "--withdraw")
    month("update", "lab")
    assert np.array_equal(*(malfit.load(own).predict_proba(ARRAYS["X"]) for own in ("lab", "lab/models/0")))


def test_doing_a_thing_twice_changes_nothing(lab):
    month("import", "lab", write("a.csv", [("s600", "benign")]))
    month("import", "lab", write("b.csv", [("s600", "malware")]))
    month("update", "lab")
    before = files()
    assert "Corrections stand against its labels for s600" in month("import", "lab", "a.csv")
    assert "changes nothing" in month("import", "lab", write("c.csv", [("S600", "Malicious")]))
    assert "batch 1 again" in month("score", "lab", "m3.npz")
    assert "No answer has been imported" in month("update", "lab")
    assert files() == before
    assert "1 corrected" in month("import", "lab", "a.csv", "--again")


def test_an_answer_is_its_samples_verdict_at_once(lab):
    benign = [line["id"] for line in read_csv(Path("v3.csv")) if line["verdict"] == "benign"][:3]
    month("import", "lab", write("a.csv", [(own, "malware") for own in benign]))
    month("score", "lab", "m3.npz", "-o", "v3.csv")
    assert [line["verdict"] for line in read_csv(Path("v3.csv")) if line["id"] in benign] == ["malware"] * 3


def test_small_batches_do_not_move_the_thresholds(lab):
    for row in range(4):
        np.savez("one.npz", X=ARRAYS["X"][[7 * row]])
        month("score", "lab", "one.npz")
    assert [batch["thresholds"] for batch in ledger()["batches"][-2:]] == [ledger()["batches"][1]["thresholds"]] * 2
    assert list(ledger()["batches"][-1]["thresholds"]) == ["1%"]


def test_answers_as_a_spreadsheet_saves_them(lab):
    Path("a.csv").write_bytes(
        b"\xef\xbb\xbfMarch queue\r\n\r\nID; Label ;batch\r\ns600; BENIGN ;1,0\r\n;;\r\ns602;?;1\r\n"
    )
    assert "1 new, 1 left blank" in month("import", "lab", "a.csv")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("s600", "benign"), ("s9999", "benign")], "no scored sample has the id 's9999'"),
        ([("s600", "benign"), ("s602", "unsure")], "'unsure' is neither benign nor malware"),
        ([("s600", "benign"), ("s600", "malware")], "two labels"),
        ([("s600", "")], "has no answers"),
    ],
)
def test_a_bad_file_counts_for_nothing(lab, rows, message):
    before = files()
    with pytest.raises(InputError, match=message):
        month("import", "lab", write("a.csv", rows))
    assert files() == before


def test_ids_that_return_in_another_batch_are_not_confused(lab):
    np.savez("other.npz", X=ARRAYS["X"][:200], sha256=np.load("m3.npz")["sha256"])
    month("score", "lab", "other.npz")
    with pytest.raises(InputError, match="column `batch`"):
        month("import", "lab", write("a.csv", [("s600", "benign")]))
    both = write("b.csv", [("s600", "benign", 1), ("s600", "malware", 2)], "id,label,batch")
    assert "2 new" in month("import", "lab", both)


def test_a_harmful_update_is_refused_and_any_can_be_rolled_back(lab):
    for number in (4, 5):
        month("score", "lab", batch(number))
    month(
        "import",
        "lab",
        write("bad.csv", [(f"s{row}", NAMES[1 - ARRAYS["y"][row]]) for row in range(600, 1200) if row % 7 != 1]),
    )
    with pytest.raises(InputError, match="not promoted"):
        month("update", "lab")
    assert ledger()["current"] == 0
    month("import", "lab", write("good.csv", truth(f"s{row}" for row in range(600, 1200))))
    assert "Model 2 has passed" in month("update", "lab")
    assert "to model 0" in month("rollback", "lab")
    confidence = malfit.load("lab").predict_proba(ARRAYS["X"][600:800]).max(1)
    assert confidence == pytest.approx([float(line["confidence"]) for line in read_csv(Path("v3.csv"))], abs=1e-6)
    with pytest.raises(InputError, match="never in use"):
        month("rollback", "lab", "--to", 1)
    assert len(month("history", "lab").splitlines()) == 9


def test_a_refusal_leaves_the_predictions_of_the_experiment(run, tmp_path, monkeypatch):
    """April's answers are inverted. One folder starts before them, and one after."""
    monkeypatch.chdir(tmp_path)
    labels = np.where(np.arange(1200) // 200 == 3, 1 - ARRAYS["y"], ARRAYS["y"])
    save_months(Path("bad.npz"), ARRAYS | {"y": NAMES[labels]})
    options = [*run[1], "data.path=bad.npz", "labels_per_month=24"]
    train(Path("whole"), *options)
    for folder, months in [("lab", "2020-03"), ("late", "2020-03..2020-04")]:
        train(Path(f"{folder}_run"), *options, f"data.test_months={months}")
        month("start", folder, f"{folder}_run")
    month("score", "lab", batch(3))
    month("import", "lab", write("a3.csv", inverted(queries("q3.csv", "-n", 24))))
    refused()
    for number in (4, 5):
        for folder in ("late", "lab"):
            month("score", folder, batch(number))
        answers = write(f"a{number}.csv", truth(queries(f"q{number}.csv", "-n", 24)))
        for folder in ("late", "lab"):
            month("import", folder, answers)
            month("update", folder)
    assert probabilities("lab") == probabilities("late") == probabilities("whole")


@pytest.mark.parametrize("label", [None, "benign", "malware"])
def test_careless_answers_reach_nothing_and_block_nothing(lab, label):
    shutil.copytree("lab", "spared")
    asked = queries("q.csv")
    careless = [(own, label) for own in asked] if label else inverted(asked)
    month("import", "lab", write("a.csv", careless))
    for is_checked in (False, True):
        assert not is_checked or "50 answers from a.csv are set aside" in refused()
        for number in (3, 4):
            for folder in ("lab", "spared"):
                month("score", folder, batch(number), "-o", f"{folder}.csv")
            assert read_csv(Path("lab.csv")) == read_csv(Path("spared.csv"))
    assert "50 of them fail the check" in month("status", "lab")
    right = truth(queries("q4.csv"))
    for folder, rows in [("lab", careless + right), ("spared", right)]:
        month("import", folder, write("b.csv", rows))
        assert "has passed" in month("update", folder)
    assert probabilities("lab") == probabilities("spared")
    month("import", "lab", write("mended.csv", set(truth(asked)) - set(careless)))
    month("import", "spared", write("right.csv", truth(asked)))
    assert all("has passed" in month("update", folder) for folder in ("lab", "spared"))
    assert probabilities("lab") == probabilities("spared")


def test_right_answers_do_not_carry_wrong_ones_in_the_same_file(lab):
    wrong = inverted(queries("q3.csv", "-n", 20))
    month("score", "lab", batch(4))
    month("import", "lab", write("a.csv", wrong + truth(queries("q4.csv", "-n", 100))))
    assert "20 answers from a.csv are set aside" in month("update", "lab") and ledger()["current"] == 1
    month("score", "lab", batch(5))
    month("import", "lab", write("b.csv", truth(queries("q5.csv"))))
    month("update", "lab")
    assert "20 to be checked again" in month("import", "lab", "a.csv", "--again")
    assert "20 answers from a.csv" in refused()


def test_a_dry_run_counts_the_changed_verdicts_and_changes_nothing(lab):
    month("import", "lab", write("a.csv", truth(queries("q.csv"))))
    before, old = files(), malfit.load("lab").predict(ARRAYS["X"][600:800])
    said = month("update", "lab", "--dry-run")
    assert files() == before
    done, changed = month("update", "lab"), (malfit.load("lab").predict(ARRAYS["X"][600:800]) != old).sum()
    assert changed and all(f" {changed} of the 200 verdicts of batch 1" in own for own in (said, done))
    month("import", "lab", write("b.csv", inverted(queries("more.csv"))))
    before = files()
    assert "would be set aside" in refused("--dry-run") and files() == before


def test_a_withdrawn_file_does_not_get_the_next_one_promoted(lab):
    asked = queries("q.csv", "-n", 100)
    month("import", "lab", write("a.csv", inverted(asked[::2])))
    month("import", "lab", "a.csv", "--withdraw")
    month("import", "lab", write("b.csv", inverted(asked[1::2])))
    assert "50 answers from b.csv are set aside" in refused()


def test_an_approved_update_is_the_new_reference_and_has_no_estimate_of_false_positives(lab):
    with pytest.raises(InputError, match="nothing to approve"):
        month("approve", "lab")
    month("import", "lab", write("a.csv", [(f"s{row}", "malware") for row in range(600, 800)]))
    with pytest.raises(InputError, match="update` first"):
        month("approve", "lab")
    refused()
    month("approve", "lab")
    assert "Model 2 is approved and in use, although" in month("history", "lab")
    month("score", "lab", batch(4), "-o", "v4.csv")
    assert "no estimate for batch 2" in month("status", "lab", "-o", "status.csv")
    assert [bool(line["fpr_at_1%"]) for line in read_csv(Path("status.csv"))] == [True, False]
    month("import", "lab", write("b.csv", [(line["id"], line["verdict"]) for line in read_csv(Path("v4.csv"))[:9]]))
    assert "Model 3 has passed" in month("update", "lab")


def test_no_update_may_start_to_flag_a_protected_sample(lab):
    malware = malfit.load("lab").predict_proba(ARRAYS["X"][600:800])[:, 1]
    rows = 600 + np.r_[malware.argmin(), malware.argmax()]
    np.savez("ours.npz", X=ARRAYS["X"][rows], path=["app.exe", "flagged.exe"])
    np.savez("one.npz", X=ARRAYS["X"][rows[:1]])
    assert "Added 2 protected samples, which makes 2. Model 0 flags 1" in month("protect", "lab", "ours.npz")
    assert "protected already" in month("protect", "lab", "one.npz")
    month("import", "lab", write("a.csv", [(f"s{rows[0]}", "malware")]))
    assert "flags 1 of the protected samples (app.exe)" in refused()
    assert "Removed 1 protected samples, which makes 1" in month("protect", "lab", "one.npz", "--remove")
    assert "has passed" in month("update", "lab") and "1 samples are protected" in month("status", "lab")


def test_a_read_only_folder_can_be_looked_at(lab):
    as_user = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)  # Root ignores permissions.
    if as_user and not shutil.which("setpriv"):
        pytest.skip("root cannot be denied writes here")
    month("import", "lab", write("a.csv", truth(["s600"])))
    for path in [Path("lab"), *Path("lab").rglob("*")]:
        path.chmod(0o555)
    steps = [["status"], ["history"], ["update", "--dry-run"], ["update"]]
    script = f"from malfit.cli import parse\nfor step in {steps}: print(parse(['month', *step, 'lab'])())"
    done = subprocess.run([*as_user, sys.executable, "-c", script], capture_output=True, text=True)
    assert all(words in done.stdout for words in ("Model 0 is in use", "Started from", "would pass"))
    assert "This step changes lab, which cannot be written" in done.stderr


def test_one_long_id_does_not_widen_the_others(lab):
    ids = ["x" * 4000, *map(str, range(1, 5000))]
    rows = np.random.default_rng(0).normal(size=(5000, 8)).round(2)
    np.savez_compressed("long.npz", X=rows, sha256=ids)
    month("score", "lab", "long.npz")
    tracemalloc.start()
    assert set(queries("q.csv")) < set(ids)
    assert "5000 new" in month("import", "lab", write("a.csv", [(own, "benign") for own in ids]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e7 and sum(map(len, files().values())) < 2e6  # Padded, the ids alone take 8e7 bytes.


def test_predict_keeps_answers_and_status_replaces_its_own_table(lab):
    answers = write("a.csv", truth(queries("q.csv", "-n", 2)))
    with pytest.raises(InputError, match=r"a\.csv exists"):
        parse(["predict", "lab", "m3.npz", "-o", answers])()
    assert len(read_csv(Path(answers))) == 2
    with pytest.raises(InputError, match="no record of writing it"):
        month("score", "lab", "m3.npz", "-o", write("mine.csv", [], "id,path,answered,status"))
    for _ in range(2):
        month("status", "lab", "-o", "status.csv")
    with pytest.raises(InputError, match="must end in"):
        month("status", "lab", "-o", "status.pdf")


def test_names_that_are_not_utf8_are_spelled_out(lab):
    np.savez("odd.npz", X=ARRAYS["X"][:2], path=["a\udcff", "b"])
    month("score", "lab", "odd.npz", "--name", "m\udcff", "-o", "odd.csv")
    month("status", "lab", "-o", "status.csv")
    assert (read_csv(Path("odd.csv"))[0]["path"], read_csv(Path("status.csv"))[1]["name"]) == ("a\\xff", "m\\xff")


def test_nothing_is_written_over(run, lab):
    queries("q.csv")
    for arguments, message in [
        (["export", "lab", "-o", "q.csv"], "may hold answers"),
        (["score", "lab", "m3.npz", "-o", "lab/state.json"], "files of the state folder"),
        (["start", "lab", run[0]], "state folder already"),
        (["score", "lab", "m3.npz", "-o", "q.csv"], "holds queries, not verdicts"),
        (["status", "lab", "-o", "v3.csv"], "holds verdicts"),
        (["status", "lab", "-o", write("mine.png", [])], "no record"),
        (["score", "lab", "m3.npz", "-o", "m3.npz"], "is an input"),
        (["start", "new", run[0], "--benign", "malware"], "took 'benign'"),
        (["start", ".", run[0]], "not empty"),
    ]:
        with pytest.raises(InputError, match=message):
            month(*arguments)
    Path("lab/state.json").unlink()
    with pytest.raises(InputError, match="state folder already"):
        month("start", "lab", run[0])


def test_a_second_process_is_refused(lab):
    with opened(Path("lab")):
        second = malfit_command("month", "status", "lab")
    assert second.returncode == 1 and "Another process is using lab" in second.stderr


KILLER = """
import os, signal, sys
import lightgbm, malfit.commands.month.importing, malfit.commands.month.updating
from malfit.cli import parse

def changes(event, arguments):
    return event in ("os.rename", "os.rmdir") or (event == "open" and arguments[2] & 3)

parse(["month", "export", "lab", "-o", "loads-the-kernels.csv"])()
for number in range(1, 200):
    if not os.fork():
        os.system(f"cp -r lab lab{number}")
        left = iter(range(number - 1, -999, -1))
        sys.addaudithook(lambda *own: changes(*own) and not next(left) and os.kill(os.getpid(), signal.SIGKILL))
        parse(["month", "import", f"lab{number}", "b.csv"])()
        parse(["month", "update", f"lab{number}"])()
        os._exit(0)
    if not (status := os.wait()[1]):
        sys.exit(print(number))
    assert status == signal.SIGKILL
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs fork")
def test_killed_before_any_write_it_opens_at_the_last_promoted_model(lab):
    month("import", "lab", write("a.csv", truth(["s600", "s602"])))
    write("b.csv", truth(["s603"]))
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    last = int(subprocess.run([sys.executable, "-c", KILLER], check=True, capture_output=True, env=environment).stdout)
    models, stages = [malfit.load(own).predict_proba(ARRAYS["X"][:50]) for own in ("lab", f"lab{last}")], []
    for folder in (f"lab{number}" for number in range(1, last + 1)):
        text = month("status", folder)
        stages.append((int(text.split()[1]), int(text.splitlines()[1].split()[0])))
        assert np.array_equal(malfit.load(folder).predict_proba(ARRAYS["X"][:50]), models[stages[-1][0]])
        month("import", folder, "b.csv")
        month("update", folder)
        assert np.array_equal(malfit.load(folder).predict_proba(ARRAYS["X"][:50]), models[1])
        assert not list(Path(folder).rglob(".partial-*"))
    assert last > 15 and stages == sorted(stages) and set(stages) == {(0, 2), (0, 3), (1, 3)}


def test_it_starts_from_another_methods_model_and_reads_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header, words = "app,a,b,c,d,e,f,g,h,kind", np.array(["good", "bad"])
    lines = [[f"=app{n}", *row, words[y]] for n, (row, y) in enumerate(zip(ARRAYS["X"], ARRAYS["y"], strict=True))]
    options = ["data=table", f"data.path={write('old.csv', lines[:400], header)}", "data.label=kind", "data.id=app"]
    train(Path("run"), *options, "method=logistic_regression")
    with pytest.raises(InputError, match="--data PATH"):
        Path("old.csv").rename("moved.csv"), month("start", "lab", "run")
    swapped = write("swapped.csv", [[*line[:-1], words[int(line[-1] == "good")]] for line in lines[:400]], header)
    with pytest.raises(InputError, match="not the rows and labels"):
        month("start", "lab", "run", "--data", swapped)
    month("start", "lab", "run/model", "--data", "moved.csv")
    month("score", "lab", write("new.csv", lines[1000:], header), "-o", "v.csv")
    assert [line["verdict"] for line in read_csv(Path("v.csv"))] == [
        v.verdict for v in malfit.predict("run", "new.csv")
    ]
    asked = queries("q.csv", "-n", 30)
    assert asked[0].startswith("'=app")
    month("import", "lab", write("a.csv", [(own, words[ARRAYS["y"][int(own[5:])]]) for own in asked]))
    month("update", "lab")
    old, new = (
        (malfit.load(own).predict(ARRAYS["X"][1000:]) == words[ARRAYS["y"][1000:]]).mean() for own in ("run", "lab")
    )
    assert new > old


def test_it_starts_from_another_monthly_method_with_the_labels_that_it_bought(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train(Path("run"), *run[1], "method=active", "learner=svm", "labels_per_month=20")
    month("start", "lab", "run")
    assert (malfit.load("lab/models/guide").predict(ARRAYS["X"][1000:]) == NAMES[ARRAYS["y"][1000:]]).mean() > 0.9
    assert len(np.load("lab/start.npz")["labels"]) == 80


def test_it_scores_executables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, name in [("old/benign", "t32.exe"), ("old/malware", "w64.exe"), ("new", "t64.exe")]:
        Path(folder).mkdir(parents=True)
        for number in range(6):
            Path(folder, f"{number}.exe").write_bytes(launcher(name) + bytes(number))
    Path("new/gone.exe").symlink_to("nowhere")
    train(Path("run"), "data=files", "data.path=old", "method=decision_tree")
    month("start", "lab", "run")
    assert "of 6 samples" in month("score", "lab", "new", "-j", 1, "-o", "v.csv")
    assert [line["status"] for line in read_csv(Path("v.csv"))] == ["ok"] * 6 + ["unreadable"]
    (sha256,) = queries("q.csv", "-n", 1)
    assert len(sha256) == 64 and "1 new" in month(
        "import", "lab", write("a.csv", [(sha256, "benign")], "sha256,answer")
    )
