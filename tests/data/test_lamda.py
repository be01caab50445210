import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from datamodules.sources import lamda


def test_lamda_reads_feature_columns_by_name_from_every_file(tmp_path):
    (tmp_path / "lamda/2014").mkdir(parents=True)
    about = {"hash": ["a", "b"], "label": [1, 0], "family": ["kuguo", "benign"], "year_month": ["2014-01"] * 2}
    pq.write_table(pa.table({**about, "feat_0": [1, 0], "feat_1": [0, 0]}), tmp_path / "lamda/2013.parquet")
    other = {**about, "vt_count": [9, 0], "feat_1": [1, 1], "feat_0": [0, 1]}
    pq.write_table(pa.table(other), tmp_path / "lamda/2014/train.parquet")
    samples = lamda.read(str(tmp_path))
    assert samples.features.dtype == np.uint8
    assert sorted(samples.features.tolist()) == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert samples.families.tolist() == ["kuguo", "", "kuguo", ""]
