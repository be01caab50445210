import json
import subprocess
import sys

import numpy as np
import pytest
from support import config

from datamodules.errors import InputError
from datamodules.quality.audit import similar_names
from malfit.commands.audit import audit
from malfit.commands.source import Source
from malfit.training.config.resolving import resolve
from malfit.training.source import load_splits

Y = np.random.default_rng(0).integers(0, 2, 300)
NOISE = np.random.default_rng(1).normal(size=300).round(4)


def write(tmp_path, **columns):
    lines = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    (tmp_path / "a.csv").write_text("\n".join([",".join(columns), *lines]))
    return tmp_path / "a.csv"


def audited(tmp_path, file, **options):
    text = audit(Source(file, **options), tmp_path / "out.json")
    return json.loads((tmp_path / "out.json").read_text()), text


def test_the_audit_finds_what_is_planted(tmp_path):
    file = write(
        tmp_path,
        sha=[f"h{number}" for number in range(300)],
        a=NOISE,
        same=[7] * 300,
        votes=Y * (5 + np.arange(300) % 30),
        seen=np.where((np.arange(300) < 20) & (Y == 0), "2020-01-05", "2020-02-05"),
        label=np.array(["emotet", "emotte"])[Y],
    )
    found, text = audited(tmp_path, file, time="seen")
    assert found["classes"] == {"emotet": (Y == 0).sum(), "emotte": Y.sum()}
    assert (found["similar_names"], found["constant_columns"]) == ([["emotet", "emotte"]], ["same"])
    assert (list(found["giveaways"]), found["one_class_months"]) == (["votes", "sha"], {"2020-01": "emotet"})
    assert "'votes' alone tells the label of 100.0%" in text


def test_duplicates_within_and_across_splits(tmp_path):
    train, test = np.c_[[1, 1, 1, 2, 3]], np.c_[[3, 4, 4]]
    np.savez(tmp_path / "a.npz", X_train=train, y_train=[0, 0, 1, 1, 0], X_test=test, y_test=[0, 1, 1])
    found, text = audited(tmp_path, tmp_path / "a.npz")
    counts = {"own_split": True, "all": 4, "train": 2, "test": 1, "test_rows": 3, "test_in_train": 1}
    assert found["duplicates"] == counts
    assert found["conflicts"] == {"groups": 1, "rows": 3, "largest": [{"labels": {"0": 2, "1": 1}, "ids": list("021")}]}
    assert "1 of 3 test rows equal a training row" in text


def test_versions_and_short_names_are_not_near_identical():
    names = {"Kelihos_ver1", "Kelihos_ver3", "zbot", "qbot", "Agent Tesla", "agenttesla", "ramnit", "ramnt"}
    assert similar_names(names) == [["Agent Tesla", "agenttesla"], ["ramnit", "ramnt"]]


def test_the_audit_imports_no_torch(tmp_path):
    script = "import sys, pathlib, malfit.commands.audit as a; a.audit(a.Source(pathlib.Path(sys.argv[1])), None)"
    file = write(tmp_path, a=NOISE, label=Y)
    subprocess.run([sys.executable, "-c", f"{script}; assert 'torch' not in sys.modules", file], check=True)


def test_the_hold_out_is_the_one_that_a_run_makes(tmp_path):
    rows = np.random.default_rng(2).integers(0, 150, 300)
    file = write(tmp_path, a=NOISE[rows], b=NOISE[rows + 1], c=NOISE[rows + 2], label=Y[rows])
    found = audited(tmp_path, file)[0]["duplicates"]
    splits = load_splits(resolve(config("data=table", f"data.path={file}", "data.label=label", "seed=0")))
    train, test = splits.train.features[:][:, 0], splits.test.features[:][:, 0]
    assert (found["test_rows"], found["test"]) == (len(test), len(test) - len(set(test)))
    assert found["test_in_train"] == np.isin(test, train).sum()


def test_labels_that_are_mostly_single_rows_are_named(tmp_path):
    names = [f"ransom-{row}.raw" if bad else "benign" for row, bad in enumerate(Y)]
    found, text = audited(tmp_path, write(tmp_path, a=NOISE, label=names))
    assert found["single_row_classes"] == Y.sum()
    assert f"Most classes have one row ({Y.sum()} of {Y.sum() + 1})" in text


def test_conflicts_show_ids_whole(tmp_path):
    ids = ["x" * 4000, "b", "c"]
    found, _ = audited(tmp_path, write(tmp_path, sha=ids, a=[1, 1, 2], label=[0, 1, 1]), id="sha")
    assert found["conflicts"]["largest"][0]["ids"] == ids[:2]


def test_only_unedited_findings_are_replaced(tmp_path):
    file, out = write(tmp_path, a=NOISE, label=Y), tmp_path / "out.json"
    assert audited(tmp_path, file) == audited(tmp_path, file)
    out.write_text('{"mine": 1}')
    with pytest.raises(InputError, match="has been edited"):
        audit(Source(file), out)
    with pytest.raises(InputError, match="is an input"):
        audit(Source(file, labels=str(out)), out)
    assert out.read_text() == '{"mine": 1}'
