import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import config, train

from datamodules.errors import InputError
from datamodules.sources import lamda
from malfit.training.config.resolving import resolve
from malfit.training.source import load_splits

FAMILIES = ["benign", "benign", "kuguo", "dowgin", "unknown", "singleton:{}", "SINGLETON:{}", "benign"]
WIDTHS = {"Baseline": 21, "var_thresh_0.0001": 30, "var_thresh_0.01": 9}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Four files of 40 rows for each variant. Feature 0 marks malware, and one row of each has no month."""
    root, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    for variant, width in WIDTHS.items():
        for year in (2013, 2014):
            (folder := root / "lamda" / variant / str(year)).mkdir(parents=True)
            for side in ("train", "test"):
                hashes = [f"{year}{side}{row}" for row in range(40)]
                families = list(map(str.format, FAMILIES * 5, hashes))
                label, cells = np.array(families) != "benign", rng.integers(2, size=(width, 40), dtype="i1")
                cells[0] = label * (1 + cells[0])
                months = ["unknown", *[f"{year}-06"] * 39]
                about = {"hash": hashes, "label": label * 1, "family": families, "year_month": months}
                features = {f"feat_{number}": column for number, column in enumerate(cells)}
                pq.write_table(pa.table(about | {"vt_count": 9 * label} | features), folder / f"{year}_{side}.parquet")
    (root / "lamda/Baseline/2013/._2013_test.parquet").write_text("from a Mac")
    return root


def test_feature_columns_are_read_by_name_from_every_file(tmp_path):
    (tmp_path / "lamda/2014").mkdir(parents=True)
    about = {"hash": ["a", "b"], "label": [1, 0], "family": ["kuguo", "benign"], "year_month": ["2014-01"] * 2}
    pq.write_table(pa.table({**about, "feat_0": [1, 0], "feat_1": [0, 0]}), tmp_path / "lamda/2013.parquet")
    other = {**about, "vt_count": [9, 0], "feat_1": [1, 1], "feat_0": [0, 1]}
    pq.write_table(pa.table(other), tmp_path / "lamda/2014/train.parquet")
    samples = lamda.read(str(tmp_path))
    assert samples.features.dtype == np.uint8
    assert samples.features[:].tolist() == [[1, 0], [0, 0], [0, 1], [1, 1]]
    assert samples.families.tolist() == ["kuguo", "", "kuguo", ""]


@pytest.mark.parametrize("variant", [None, *WIDTHS])
def test_one_variant_is_read_as_bits(release, variant, monkeypatch):
    monkeypatch.setattr(lamda, "_COLUMNS_AT_ONCE", 8)
    samples, folder = lamda.read(str(release), variant), release / "lamda" / (variant or "Baseline")
    table = pa.concat_tables(map(pq.read_table, sorted(folder.glob("*/2*.parquet"))))
    assert np.array_equal(samples.features[:].T, np.minimum(table.select(samples.space.columns).columns, 1))
    assert samples.features.shape == (160, samples.features.bits) == (160, WIDTHS[folder.name])


def test_unknown_and_singletons_are_no_family_and_no_month(tmp_path, release):
    options = ["data=lamda", f"data_dir={release}", "data.imbalance=null"]
    assert load_splits(resolve(config(*options, "data.protocol=given"))).names.tolist() == ["dowgin", "kuguo"]
    options += ["data.protocol=months", "data.target=label", "data.train_months=2013-06", "data.test_months=2014-06"]
    splits = load_splits(resolve(config(*options)))
    assert (len(splits.train.labels), len(splits.test.labels), splits.train.labels.sum()) == (78, 78, 50)
    assert train(tmp_path, *options, "method=static", "learner=decision_tree")["months/mean_f1"] == 1


def test_a_doubtful_choice_of_files_is_refused(tmp_path, release):
    with pytest.raises(InputError, match=r"which has: Baseline, var_thresh_0\.0001, var_thresh_0\.01"):
        lamda.read(str(release), "large")
    shutil.copytree(release / "lamda", tmp_path / "lamda", ignore=shutil.ignore_patterns("Baseline"))
    with pytest.raises(InputError, match=r"data\.variant=NAME"):
        lamda.read(str(tmp_path))
    (tmp_path / "lamda/Baseline").symlink_to(release / "lamda/Baseline")
    assert lamda.read(str(tmp_path)).features.shape == (160, 21)
    shutil.copytree(release / "lamda/Baseline", tmp_path / "lamda/again/Baseline")
    with pytest.raises(InputError, match="one variant twice"):
        lamda.read(str(tmp_path))
