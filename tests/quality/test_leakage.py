import re
import shlex
import subprocess

import numpy as np
import pytest
from support import blobs, config, drifting, save_npz

from datamodules.errors import InputError
from datamodules.quality.advice import Advice
from datamodules.quality.column_scores import mistakes
from datamodules.quality.leakage import check_leakage, leaking_columns
from datamodules.samples import FeatureSpace, Samples, compact
from datamodules.sources import table
from datamodules.transforms.text_columns import one_hot
from malfit.training.config.resolving import resolve
from malfit.training.source import load_splits

LABELS = {
    "usual": lambda rng: (rng.random(1200) < 0.3).astype(int),
    "few rows": lambda rng: (rng.random(300) < 0.3).astype(int),
    "2% malware": lambda rng: (rng.random(4000) < 0.02).astype(int),
    "mostly malware": lambda rng: (rng.random(1200) < 0.8).astype(int),
    "500 classes": lambda rng: rng.permutation(4000) % 500,
    "rare classes": lambda rng: rng.zipf(1.5, 2000).clip(max=300) - 1,
}
Y = LABELS["usual"](np.random.default_rng(0))


def honest(y, rng):
    flags = {f"flag{n}": rng.random(len(y)) < 0.35 + 0.25 * (y % 2) for n in range(12)}
    return flags | {"size": rng.integers(0, len(y), len(y)), "entropy": rng.normal(size=len(y)) + y % 2}


def leaks(y, rng):
    def some(share):
        return rng.random(len(y)) < share

    rank = np.argsort(np.argsort(y, kind="stable"))
    found = {
        "copy": np.where(some(0.02), rng.integers(y.max() + 1, size=len(y)), y),
        "copy with gaps": np.where(some(0.3), np.nan, y),
        "subfamily": rng.permutation(30 * y.max() + 30)[30 * y + rng.zipf(2, len(y)).clip(max=29)],
        "sorted hash": np.sort(rng.integers(2**60, size=len(y)))[rank],
        "row": np.arange(len(y)),
        "position": rank - np.searchsorted(np.sort(y), y),
    }
    of_malware = {
        "detections": np.where(y, rng.integers(5, 60, len(y)), some(0.1)),
        "score": (0.1 + 0.8 * y + rng.normal(0, 0.15, len(y))).clip(0, 1),
        "family": y * some(0.7) * rng.integers(1, 300, len(y)),
        "type": np.where(y * some(0.7), rng.integers(1, 6, len(y)), np.nan),
    }
    return found | (of_malware if y.max() == 1 else {})


def found_in(columns, y, rows=slice(None)):
    features = compact(np.array(list(columns.values())).T, "", gaps=True)
    return leaking_columns(FeatureSpace("table", list(columns)), features[rows], y[rows])


def run_on(tmp_path, columns, *options):
    lines = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    (tmp_path / "a.csv").write_text("\n".join([",".join(columns), *lines]))
    return load_splits(resolve(config("data=table", f"data.path={tmp_path / 'a.csv'}", "data.label=y", *options)))


def test_a_row_is_predicted_without_its_own_vote():
    codes, classes = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 0, 1])
    assert mistakes(codes, classes, np.ones(6)).tolist() == [False, False, False, True, True, True]


@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize("kind", LABELS)
def test_all_leaks_are_named_at_once_and_no_other_column(kind, repeated):
    for rng in map(np.random.default_rng, range(3)):
        y = LABELS[kind](rng)
        planted, rows = leaks(y, rng), rng.permutation(len(y))[: len(y) * 4 // 5]
        rows = np.repeat(rows, rng.integers(1, 5, len(rows))) if repeated else rows
        assert list(found_in(honest(y, rng) | planted, y, rows)) == list(planted)


def test_copies_among_flags_do_not_hide_each_other():
    rng = np.random.default_rng(1)
    flags = {f"flag{n}": rng.random(len(Y)) < 0.35 + 0.25 * Y for n in range(12)}
    copies = {f"copy{wrong}": Y ^ (np.arange(len(Y)) < wrong) for wrong in (0, 1, 20)}
    assert list(found_in(flags | copies | {"strong": Y ^ (np.arange(len(Y)) % 15 == 0)}, Y)) == list(copies)


@pytest.mark.filterwarnings("error")
def test_a_table_of_one_column():
    assert list(found_in({"only": Y}, Y)) == ["only"]
    assert not found_in({"empty": np.full(len(Y), np.nan)}, Y)


def test_a_handful_of_malware_shows_an_exact_copy_and_nothing_by_chance():
    rng, y = np.random.default_rng(1), (np.arange(300) < 6).astype(int)
    noise = dict(enumerate(np.r_[rng.normal(size=(1000, 300)), rng.random((1000, 300)) < 0.02]))
    assert list(found_in(noise | {"copy": y}, y)) == ["copy"]


@pytest.mark.parametrize(("classes", "filled"), [(2, 1), (2, 0.7), (500, 1)])
def test_text_with_hundreds_of_values(classes, filled):
    rng = np.random.default_rng(1)
    y = rng.permutation(5000) % classes
    family = y if classes > 2 else np.where(y * (rng.random(5000) < filled), rng.integers(500, size=5000), -1)
    values = {name: [f"v{number:03}" for number in range(500)] for name in ("family", "packer")}
    rows = Samples(FeatureSpace("table", ["a"]), rng.random((5000, 1), "f4"), y, y, text_values=values)
    rows = one_hot(Samples(**vars(rows) | {"text_codes": np.c_[family, rng.integers(500, size=5000)]}))[0]
    assert list(leaking_columns(rows.space, rows.features, y)) == ["family"]


ROWS = np.arange(1200)


@pytest.mark.parametrize(
    "column", [np.where(ROWS % 9, ROWS, np.nan), ROWS.clip(5), 50 * ROWS, 2 * 10**7 + ROWS, 10**9 + ROWS]
)
def test_untidy_row_numbers(column):
    assert found_in({"a": np.random.default_rng(1).random(1200), "n": column}, Y) == {
        "n": "is an id: it numbers the rows"
    }


def test_a_position_is_found_in_a_sample_of_many_rows():
    rng = np.random.default_rng(1)
    y = (rng.random(200_000) < 0.3).astype(int)
    found = found_in(
        {"a": rng.random(len(y)), "n": np.where(y, y.cumsum(), (1 - y).cumsum())}, y, rng.random(len(y)) < 0.2
    )
    assert found == {"n": "is an id: it numbers the rows within each class"}


@pytest.mark.parametrize("classes", [2, 30])
@pytest.mark.parametrize("rows", [100, 1000, 20_000])
def test_measurements_are_no_ids(rows, classes):
    rng = np.random.default_rng(0)
    columns = [rng.integers(0, int(rows * span), rows) * step for span in (0.05, 1, 3, 20, 500) for step in (1, 512)]
    columns += [1.5e9 + rng.integers(0, 10**8, rows), 2**28 + 2**16 * rng.integers(0, 6, rows), np.full(rows, 2**32)]
    assert not found_in(dict(enumerate(columns)), rng.integers(classes, size=rows))


def test_copies_of_a_row_do_not_predict_it():
    rows = np.tile(np.arange(60), 20)
    columns = dict(enumerate(np.random.default_rng(1).random((12, 60))[:, rows]))
    assert not found_in(columns, Y[rows])
    assert list(found_in(columns | {"row": ROWS}, Y[rows])) == ["row"]


@pytest.mark.parametrize("seed", range(10))
def test_blobs_pass_and_a_score_beside_them_does_not(seed):
    easy, drift = blobs((300, 100), seed=seed), drifting(months=2, seed=seed)
    for features, y in (easy["X_train"], easy["y_train"]), (drift["X"], drift["y"]):
        columns, noise = dict(enumerate(features.T)), np.random.default_rng(99).normal(size=len(y))
        assert not found_in(columns, y)
        assert list(found_in(columns | {"score": 0.2 + 0.6 * y + 0.08 * noise}, y)) == ["score"]


@pytest.mark.parametrize(("gap", "spread"), [(1, 0.2), (8, 1)])
def test_real_valued_leaks_do_not_hide_each_other(gap, spread):
    rng = np.random.default_rng(1)
    scores = {f"score{n}": rng.normal(gap * Y, spread) for n in range(3)}
    assert list(found_in({"a": rng.normal(Y), "b": rng.normal(Y)} | scores, Y)) == list(scores)


def test_the_advice_works_when_pasted(tmp_path):
    rng = np.random.default_rng(1)
    columns = {"a": rng.random(1200), "old": rng.random(1200), "it's [x]=1": 5 - 2 * Y, "число": ROWS, "y": Y}
    noise = "data.noise_rate=0.3", "data.noise_type=symmetric"
    with pytest.raises(InputError, match=r"(?s)2 columns.*alone tells.*'число' is an id") as error:
        run_on(tmp_path, columns, "data.drop=[old]")
    drop, keep = (shlex.split(words)[0] for words in re.findall(r"with: (.*)", str(error.value)))
    assert "число" not in run_on(tmp_path, columns, drop).space.columns
    assert len(run_on(tmp_path, columns, keep).space.columns) == 4
    with pytest.raises(InputError, match="alone tells"):
        run_on(tmp_path, columns, 'data.drop=["число"]', *noise)


def test_the_advice_repeats_earlier_choices():
    arguments = FeatureSpace("table", ["-a b", "Meant"]), np.c_[Y, Y].astype("u1"), Y, ["meant"]
    with pytest.raises(InputError, match=r"""(?s)'data.drop=\[old,"-a b"\]'.*'data.keep=\[meant,"-a b"\]'"""):
        check_leakage(*arguments, Advice(["old"]))
    with pytest.raises(InputError, match=r"(?s)with: '--drop=-a b'\n.*with: '--keep=-a b'$"):
        check_leakage(*arguments, Advice(["old"], options=True))


@pytest.mark.parametrize("more", [[], ["two\nlines", "tab\t!"]])
def test_any_name_survives_the_shell_and_hydra(more):
    names = ["null", "True", "007", "1e3", "4", "a,b", "it's", 'a "b"', "c:\\", '\\"', "${x}", "\\${x}", "$(x)", *more]
    with pytest.raises(InputError) as error:
        check_leakage(FeatureSpace("table", names), np.tile(Y, (len(names), 1)).T.astype("u1"), Y, (), Advice())
    pasted = re.findall(r"with: (.*)", str(error.value))[0]
    word = subprocess.run(["bash", "-c", f"printf %s {pasted}"], capture_output=True, text=True, check=True).stdout
    assert table.as_list(resolve(config("data=table", word))["data"]["reader"]["drop"]) == names


def test_only_an_archives_training_rows_are_judged(tmp_path):
    arrays = blobs()
    arrays["X_test"][:, 3] = arrays["y_test"]
    assert load_splits(resolve(config(*save_npz(tmp_path / "a.npz", arrays)))).class_count == 4
    arrays["X_train"][:, 4] = arrays["y_train"]
    options = save_npz(tmp_path / "a.npz", arrays)
    with pytest.raises(InputError, match=r"(?s)'4' alone tells.*data.keep="):
        load_splits(resolve(config(*options)))
    assert load_splits(resolve(config(*options, 'data.keep=["4"]'))).class_count == 4


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("ClaMP_Integrated-5184.csv.gz", {"label": "class"}),
        ("Drebin215.csv.gz", {"label": "class"}),
        ("TUANDROMD.csv.gz", {"label": "Label"}),
        ("AndMal2020.zip", {"label": "Category", "id": "Hash", "drop": "Family"}),
    ],
)
def test_real_tables_pass(real_data, file, options):
    rows = one_hot(table.read(str(real_data / "tables" / file), **options))[0]
    for rng in map(np.random.default_rng, range(3)):
        chosen = rng.random(len(rows.labels)) < 0.8
        assert not leaking_columns(rows.space, rows.features[chosen], rows.labels[chosen])
