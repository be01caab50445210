import numpy as np
import pytest
from support import blobs, config, drifting, read_csv, save_months, save_npz, train

from datamodules.errors import InputError
from datamodules.io.csv_files import write_csv
from lightning_modules.saved.month_checkpoint import MonthState
from malfit.training.config.resolving import resolve
from malfit.training.source import load_splits


@pytest.fixture
def corrected(tmp_path):
    """Both arrays have a row 1. A row's one feature is its place among all rows."""
    rows, labels = np.c_[:12], np.array(["zbot", "Zbot", "Agent Tesla"] * 4)
    arrays = {"X_train": rows[:6], "y_train": labels[:6], "X_test": rows[6:], "y_test": labels[6:]}

    def run(content, *options):
        (tmp_path / "c.csv").write_text(content, newline="", encoding="utf-8")
        options = [*save_npz(tmp_path / "a.npz", arrays), f"data.corrections={tmp_path}/c.csv", *options]
        splits = load_splits(resolve(config(*options)))
        trusted = splits.train.select(np.flatnonzero(splits.trusted))
        return dict(zip(trusted.features[:].ravel().tolist(), splits.names[trusted.labels].tolist(), strict=True))

    return run


@pytest.mark.parametrize(
    "content",
    [
        "id,given\n0,zbot\n1,Agent Tesla\n4,Zbot\n",
        "\ufeffChecked in March\r\n\r\nID;Given;Corrected;\r\n0;zbot;;\r\n;;;\r\n1;Zbot; agent  TESLA;\r\n",
    ],
)
def test_corrections_as_people_save_them(corrected, content):
    assert corrected(content) == {1: "Agent Tesla"}


def test_a_row_number_never_reaches_the_other_array(corrected, caplog):
    assert corrected("id,label,predicted,corrected\n1,Zbot,zbot,zbot\n") == {}
    assert "1 corrections" in caplog.text
    by_fold = [corrected("id,corrected\n1,zbot\n", "data.folds=3", f"data.fold={fold}") for fold in range(3)]
    assert sorted(by_fold, key=len) == [{}, {1: "zbot"}, {1: "zbot"}]


class Lab:
    """A table of three families, the `suspects.csv` of a run on it, and runs with an edited copy of that."""

    def __init__(self, folder, ids):
        arrays = blobs(sizes=[100] * 3, width=8)
        self.folder, self.options = folder, ["data=table", f"data.path={folder}/t.csv", "data.label=family"]
        self.options += ["data.id=sha256"] * ids
        self.rows = [{"sha256": f"h{n}"} if ids else {} for n in range(300)]
        for row, label, values in zip(self.rows, arrays["y_train"], arrays["X_train"], strict=True):
            row |= {"family": "abc"[label]} | {f"x{place}": str(value) for place, value in enumerate(values)}
        for row in self.rows[:30]:
            row["family"] = "a"
        self.lines = self.suspects()

    def suspects(self, *options):
        save(self.folder / "t.csv", self.rows)
        train(self.folder / "run", *self.options, "method=logistic_regression", *options)
        return read_csv(self.folder / "run/suspects.csv")

    def row_of(self, line):
        return self.rows[int(line["id"].lstrip("h"))]

    def accept(self, count):
        """Take the first suggestions. Returns them by their rows' first feature."""
        for line in self.lines[:count]:
            line["given"] = line["suggested"]
        return {self.row_of(line)["x0"]: line["given"] for line in self.lines[:count]}

    def corrected(self, *options, without=()):
        """The trusted labels by their rows' first feature, and the first features of all training rows."""
        save(self.folder / "t.csv", self.rows)
        save(self.folder / "c.csv", [{key: line[key] for key in line if key not in without} for line in self.lines])
        splits = load_splits(resolve(config(*self.options, f"data.corrections={self.folder}/c.csv", *options)))
        firsts = splits.train.features[:, 0].astype(str)
        assert (splits.train.labels == splits.uncorrected)[~splits.trusted].all()
        return dict(zip(firsts[splits.trusted], splits.names[splits.train.labels[splits.trusted]], strict=True)), firsts


def save(file, rows):
    write_csv(file, {key: [row.get(key, "") for row in rows] for key in rows[0]})


@pytest.mark.parametrize("change", [lambda rows: [rows[50] | {"x0": "9"}, *rows], lambda rows: rows[-11::-1]])
def test_corrections_follow_their_rows_in_a_table_without_ids(tmp_path, change):
    lab = Lab(tmp_path, ids=False)
    edits = lab.accept(8)
    lab.rows = change(lab.rows)
    found, trained = lab.corrected()
    assert found == {first: label for first, label in edits.items() if first in trained}
    assert len(found) > 2


def test_a_new_row_with_an_empty_cell_among_flags_and_a_dropped_column(tmp_path):
    lab = Lab(tmp_path, ids=False)
    flags = np.random.default_rng(0).integers(2, size=(300, 30)).astype(str)
    lab.rows = [
        {"family": "ab"[n // 150]} | {f"x{c}": cell for c, cell in enumerate(row)} for n, row in enumerate(flags)
    ]
    lab.lines = lab.suspects()
    lab.accept(8)
    lab.rows.insert(0, lab.rows[0] | {"x3": ""})
    lab.corrected()
    splits = load_splits(resolve(config(*lab.options, f"data.corrections={tmp_path}/c.csv")))
    assert set() < set(splits.train.ids[splits.trusted]) <= {int(line["id"]) + 1 for line in lab.lines[:8]}
    with pytest.raises(InputError, match="columns have changed"):
        lab.corrected("data.drop=[x5]")


@pytest.mark.parametrize("without", [["fingerprint"], ["fingerprint", "suggested", "score"]])
def test_without_fingerprints_rows_that_moved_are_refused(tmp_path, without):
    lab = Lab(tmp_path, ids=False)
    edits = lab.accept(5)
    assert lab.corrected(without=without)[0] == edits
    lab.rows.insert(0, lab.rows[50] | {"x0": "9"})
    with pytest.raises(InputError, match="Rows may have been added"):
        lab.corrected(without=without)


@pytest.mark.parametrize("without", [[], ["fingerprint"]])
def test_an_old_copy_undoes_nothing_that_was_mended_in_the_table(tmp_path, without):
    lab = Lab(tmp_path, ids=True)
    edits = lab.accept(5)
    for line in lab.lines[5:12]:
        lab.row_of(line)["family"] = line["suggested"]
    found, trained = lab.corrected(without=without)
    assert found == {first: label for first, label in edits.items() if first in trained} != {}


def test_the_table_wins_where_both_have_changed_a_label(tmp_path, caplog):
    lab = Lab(tmp_path, ids=True)
    lab.accept(8)
    for line in lab.lines[:8]:
        lab.row_of(line)["family"] = ({"b", "c"} - {line["given"]}).pop()
    assert lab.corrected()[0] == {}
    assert "label in the data has changed since" in caplog.text


def test_an_id_that_now_names_other_features_is_refused_unless_the_columns_changed(tmp_path):
    lab = Lab(tmp_path, ids=True)
    edits = lab.accept(3)
    assert lab.corrected("data.drop=[x5]")[0] == edits
    lab.row_of(lab.lines[0])["x3"] = "7"
    with pytest.raises(InputError, match="has other features"):
        lab.corrected()


def test_a_second_round_keeps_the_first(tmp_path):
    lab = Lab(tmp_path, ids=False)
    edits = lab.accept(4)
    lab.corrected()
    lab.lines = lab.suspects(f"data.corrections={tmp_path}/c.csv")
    edits |= lab.accept(3)
    assert lab.corrected()[0] == edits
    assert len(edits) == 7


@pytest.mark.parametrize(("learner", "relabels"), [("gce", True), ("vanilla", False)])
def test_a_monthly_run_relabels_all_but_corrections_if_its_learner_says_so(tmp_path, learner, relabels):
    arrays = drifting()
    true, arrays["y"] = arrays["y"].copy(), np.where(np.arange(1200) < 20, 1 - arrays["y"], arrays["y"])
    write_csv(tmp_path / "c.csv", {"id": np.arange(10), "corrected": arrays["y"][:10]})
    options = ["method=static", f"learner={learner}", "recipe.lr=0.01", f"data.corrections={tmp_path}/c.csv"]
    train(tmp_path, *save_months(tmp_path / "m.npz", arrays), *options)
    labels = MonthState.load(tmp_path / "checkpoints/last.ckpt", {}).arrays["past"]["labels"]
    assert labels[:10].tolist() == arrays["y"][:10].tolist()
    assert (labels[10:20] == true[10:20]).sum() in (range(8, 11) if relabels else [0])
