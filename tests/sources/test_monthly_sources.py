import json
import shutil

import numpy as np
import pytest
from support import config, ember_lines, train

from datamodules.errors import InputError
from datamodules.features.pe.vectorize import vectorize_files
from datamodules.sources import chen, ember
from malfit.training.config.resolving import resolve
from malfit.training.source import load_splits

SHARDS = [*(f"train_features_{number}" for number in range(6)), "test_features"]


def splits_of(name, folder, sweep_state=None):
    return load_splits(resolve(config(f"data={name}", f"data_dir={folder}")), sweep_state)


def write_chen(folder, stem, features, families, save=np.savez_compressed):
    (folder / "gen_apigraph_drebin").mkdir(exist_ok=True)
    numbers = np.r_[np.ones(len(families)), np.zeros(len(features) - len(families))]
    save(folder / f"gen_apigraph_drebin/{stem}_selected.npz", X_train=features, y_train=numbers, y_mal_family=families)


def test_chens_files_with_a_month_missing_and_one_empty(tmp_path):
    features = np.random.default_rng(0).integers(2, size=(30, 11))
    write_chen(tmp_path, "2012-01to2012-12", features[:10], ["a", "b"])
    write_chen(tmp_path, "2013-01", np.asfortranarray(features[10:20]), [], np.savez)
    write_chen(tmp_path, "2013-03", features[:0], [])
    write_chen(tmp_path, "2013-07", features[20:].astype("f4"), ["c"])
    for splits in (splits_of("apigraph", tmp_path), splits_of("apigraph", tmp_path, tmp_path / "books")):
        assert np.array_equal(np.concatenate([splits.train.features[:], splits.test.features[:]]), features)
        assert [period.rows.stop - period.rows.start for period in splits.months] == [10, 0, 0, 0, 0, 0, 10]
        assert (splits.test.ids[10], splits.test.labels.nonzero()[0].tolist()) == ("2013-07/0", [10])

    for wrong, message in [(features[:5] * 2, "only 0 and 1"), (features[:5, :9], "has 9 columns")]:
        write_chen(tmp_path, "2013-08", wrong, [])
        with pytest.raises(InputError, match=f"2013-08.*{message}"):
            splits_of("apigraph", tmp_path)


def test_a_real_androzoo_month(tmp_path, real_data):
    (tmp_path / "gen_androzoo_drebin").mkdir()
    source = real_data / "format_samples/androzoo_2021-12_selected.npz"
    for stem in ("2019-01to2019-12", "2020-07"):
        shutil.copy(source, tmp_path / f"gen_androzoo_drebin/{stem}_selected.npz")
    assert np.array_equal(splits_of("androzoo", tmp_path).test.features[:], np.load(source)["X_train"])


def test_real_apigraph(real_data):
    samples = chen.read(str(real_data), "apigraph", 2012)
    assert (samples.features.shape, (samples.labels == "malware").sum()) == ((320_315, 1159), 30_804)


@pytest.fixture
def records(tmp_path):
    """Each month has two rows of each label. Each release begins with benign rows from the year before."""
    for year, name in [(2017, "ember_2017_2"), (2018, "ember2018")]:
        months = [f"{year - 1}-02"] * 2 + [f"{year}-{month:02}" for month in range(1, 13) for _ in range(6)]
        labels = [0, 0] + [0, 1, -1] * 24
        lines = ember_lines(labels, months, ["zbot" if label else None for label in labels], 100 * year)
        (tmp_path / name).mkdir()
        for shard, part in zip(SHARDS, np.split(np.array(lines), [10, 20, 30, 40, 50, 62]), strict=True):
            (tmp_path / name / f"{shard}.jsonl").write_text("\n".join(part) + "\n")
    return tmp_path


def to_dat(folder):
    """Replace the JSONL files with what EMBER's own code makes of them."""
    lines = [",sha256,appeared,label,avclass,subset"]
    for side, shards in [("train", SHARDS[:6]), ("test", SHARDS[6:])]:
        vectorize_files([folder / f"{shard}.jsonl" for shard in shards], folder / "all.npz")
        arrays = np.load(folder / "all.npz")
        arrays["X"].tofile(folder / f"X_{side}.dat")
        arrays["y"].astype("f4").tofile(folder / f"y_{side}.dat")
        for row in zip(*(arrays[key] for key in ("sha256", "months", "y", "families")), strict=True):
            lines.append(",".join(map(str, [len(lines), *row, side])))
    (folder / "metadata.csv").write_text("\n".join(lines))
    for file in folder.glob("*.jsonl"):
        file.unlink()


def test_ember_by_month_from_records_and_from_dat_files(records):
    first = splits_of("ember_temporal", records)
    assert first.train.labels.tolist() == [0, 1, 0, 1]
    assert [(p.split, p.rows.stop - p.rows.start) for p in first.months] == [("validation", 4), *[("test", 4)] * 22]
    to_dat(records / "ember2018")
    second = splits_of("ember_temporal", records, records / "books")
    assert np.array_equal(first.test.features[:], second.test.features[:])
    assert (first.test.ids == second.test.ids).all() and (first.test.families == second.test.families).all()
    assert sum(file.stat().st_size for file in (records / "books").rglob("*")) < second.test.features[:].nbytes / 2
    options = ["data=ember_temporal", f"data_dir={records}", "method=static", "learner=logistic_regression"]
    assert train(records / "run", *options)["months/mean_f1"] == 1


def test_a_removed_shard_is_named(records):
    (records / "ember2018/train_features_3.jsonl").unlink()
    with pytest.raises(InputError, match=r"Expected ember2018/train_features_3\.jsonl"):
        splits_of("ember_temporal", records)


def test_patched_and_half_written_dat_files(records):
    to_dat(records / "ember2018")
    for side in ("train", "test"):
        rows = np.memmap(records / f"ember2018/X_{side}.dat", "f4", "r+").reshape(-1, 2381)
        rows[:, 843:893] = -np.eye(50)[41]
    assert ember.read(str(records), 2018).space.name == "ember_v2_patched"
    with pytest.raises(InputError, match="ember_v2 features cannot be joined with rows of ember_v2_patched"):
        splits_of("ember_temporal", records)
    rows[9:] = 0
    with pytest.raises(InputError, match="half-written: 3 rows are zero, from row 9"):
        ember.read(str(records), 2018)


def test_ember2024_with_every_row_twice(tmp_path):
    (folder := tmp_path / "ember2024").mkdir()
    weeks = {"train": ["2023-09-24", "2023-10-08"], "test": ["2023-11-05"]}
    for side, starts in weeks.items():
        days = [int(np.datetime64(start, "s").astype(int)) for start in starts]
        for start, day in zip(starts, days, strict=True):
            lines = [{"sha256": f"{day + n:064x}", "label": n % 2, "first_submission_date": day} for n in range(4)]
            (folder / f"{start}_Win32_{side}.jsonl").write_text("\n".join(map(json.dumps, lines * 2)))
        np.tile(np.arange(1, 5, dtype="f4"), 2 * len(days)).repeat(2568).tofile(folder / f"X_{side}.dat")
        np.tile(np.arange(2, dtype="i4"), 4 * len(days)).tofile(folder / f"y_{side}.dat")
    splits = splits_of("ember2024_temporal", tmp_path)
    assert [(period.name, period.split) for period in splits.months] == [("2023-10", "validation"), ("2023-11", "test")]
    assert (splits.test.features[:][:, 0].tolist(), splits.test.labels.tolist()) == ([1, 2, 3, 4] * 2, [0, 1] * 4)
    np.tile(np.arange(2, dtype="i4")[::-1], 4).tofile(folder / "y_test.dat")
    with pytest.raises(InputError, match="differ in their labels"):
        splits_of("ember2024_temporal", tmp_path)


@pytest.mark.parametrize("as_dat", [False, True])
def test_ember_as_given_and_by_family(records, as_dat):
    shard = records / "ember_2017_2/train_features_1.jsonl"
    shard.write_text(shard.read_text().replace('"zbot"', '"ramnit"', 2).replace('"zbot"', '""'))
    tested = shard.with_name("test_features.jsonl")
    tested.write_text(tested.read_text().replace('"zbot"', '"ramnit"', 1))
    if as_dat:
        to_dat(shard.parent)
    options = ["data=ember", "data.release=2017_2", f"data_dir={records}"]
    splits = load_splits(resolve(config(*options)))
    assert (splits.names.tolist(), len(splits.train.ids), len(splits.test.ids)) == (["benign", "malware"], 42, 8)
    splits = load_splits(resolve(config(*options, "data.target=family")))
    assert (splits.names.tolist(), np.bincount(splits.train.labels).tolist()) == (["ramnit", "zbot"], [1, 17])
    assert train(records / "run", *options, "method=vanilla")["test/accuracy"] >= 0.5
