import json
import subprocess
import sys

import numpy as np
import pytest
from support import blobs, config, save_npz

from datamodules.audit import similar_names
from datamodules.errors import InputError
from datamodules.leakage import disguised
from datamodules.samples import FeatureSpace
from malfit.auditing import audit
from malfit.source import Source
from training.config import resolve
from training.prepared import load_splits

Y = np.random.default_rng(0).integers(0, 2, 300)
NOISE = np.random.default_rng(1).normal(size=300).round(4)


def write(tmp_path, **columns):
    lines = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    (tmp_path / "a.csv").write_text("\n".join([",".join(columns), *lines]))
    return tmp_path / "a.csv"


def audited(tmp_path, file, **options):
    text = audit(Source(file, **options), tmp_path / "out.json")
    return json.loads((tmp_path / "out.json").read_text()), text


def splits_of(tmp_path, column, *options, rows=300):
    file = write(tmp_path, a=NOISE[:rows], odd=column[:rows], y=Y[:rows])
    return load_splits(resolve(config("data=table", f"data.path={file}", "data.label=y", *options)))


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
    script = "import sys, pathlib, malfit.auditing as a; a.audit(a.Source(pathlib.Path(sys.argv[1])), None)"
    file = write(tmp_path, a=NOISE, label=Y)
    subprocess.run([sys.executable, "-c", f"{script}; assert 'torch' not in sys.modules", file], check=True)


@pytest.mark.parametrize(
    ("column", "what"),
    [
        (5 - 2 * Y, "the label"),
        (np.where(Y, "1", ""), "the label"),
        (np.where(Y, np.array(["zbot", "qbot"] * 150), ""), "the label"),
        (1000 + np.random.default_rng(0).permutation(300), "an id"),
    ],
)
def test_a_disguised_column_stops_a_run_unless_it_is_meant(tmp_path, column, what):
    with pytest.raises(InputError, match=f"Column 'odd' is {what} in disguise.*data.keep"):
        splits_of(tmp_path, column, "data.noise_rate=0.2", "data.noise_type=symmetric")
    assert splits_of(tmp_path, column, "data.keep=[Odd]").train.features.shape[1] > 1
    assert len(splits_of(tmp_path, column, rows=15).train.labels) == 12


ROWS = np.arange(1000)
SORTED, FEW = (ROWS >= 700).astype(int), ROWS % 50 == 7


@pytest.mark.parametrize(
    ("column", "finding"),
    [
        (np.where(ROWS == 0, "", ROWS.astype(str)), "is an id"),
        (ROWS.clip(5), "is an id"),
        (50 * ROWS, "is an id"),
        (2 * 10**7 + ROWS, "is an id"),
        (10**9 + ROWS, "is an id"),
        (np.where(FEW, "", SORTED.astype(str)), "is the label"),
        (np.where(FEW, "", np.where(SORTED, "yes", "no")), "is the label"),
        (np.where(SORTED, [f"family{row % 150}" for row in ROWS], ""), "is the label"),
        (SORTED * np.random.default_rng(0).integers(5, 70, 1000), "alone tells"),
        (np.where(SORTED & ~FEW, "1", ""), "alone tells"),
    ],
)
def test_untidy_giveaways_in_a_sorted_file(tmp_path, column, finding):
    found, _ = audited(tmp_path, write(tmp_path, a=np.resize(NOISE, 1000), odd=column, label=SORTED))
    assert list(found["giveaways"]) == ["odd"]
    assert found["giveaways"]["odd"].startswith(finding)


@pytest.mark.parametrize("rows", [100, 1000, 20_000])
def test_measurements_are_no_ids(rows):
    rng = np.random.default_rng(0)
    columns = [rng.integers(0, rows * span, rows) * step for span in (1, 3, 20, 500) for step in (1, 512)]
    columns += [1.5e9 + rng.integers(0, 10**8, rows), 2**28 + 2**16 * rng.integers(0, 6, rows), np.full(rows, 2**32)]
    features = np.sort(np.array(columns, "f4").T, axis=0)
    assert not list(disguised(FeatureSpace("table"), features, np.arange(rows) >= rows / 2))


def test_strong_and_continuous_features_do_not_stop_a_run(tmp_path):
    sizes = np.random.default_rng(0).choice(10**6, 300, replace=False)
    for column in 10 * Y + NOISE, Y ^ (np.arange(300) % 50 == 0), np.sort(sizes), Y * (5 + sizes % 30):
        assert splits_of(tmp_path, column).train.features.shape == (240, 2)


def test_a_perfect_flag_passes_only_beside_nearly_perfect_ones(tmp_path):
    def load(misses):
        flags = np.c_[Y, Y ^ (np.arange(300) < misses)]
        return load_splits(resolve(config(*save_npz(tmp_path / "a.npz", {"X": flags, "y": Y}))))

    assert load(3).class_count == 2
    with pytest.raises(InputError, match="Column '0' is the label"):
        load(30)


def test_only_an_archives_training_rows_are_judged(tmp_path):
    arrays = blobs()
    arrays["X_test"][:, 3] = arrays["y_test"]
    assert load_splits(resolve(config(*save_npz(tmp_path / "a.npz", arrays)))).class_count == 4
    arrays["X_train"][:, 4] = arrays["y_train"]
    options = save_npz(tmp_path / "a.npz", arrays)
    with pytest.raises(InputError, match="Column '4' is the label"):
        load_splits(resolve(config(*options)))
    assert load_splits(resolve(config(*options, "data.keep=4"))).class_count == 4
