"""Drebin-215 (Yerima and Sezer, 2018): 215 flags for 5,560 malicious and 9,476 benign Android apps."""

import numpy as np

from datamodules.errors import InputError
from datamodules.files import find_file
from datamodules.samples import FeatureSpace, Samples, compact
from datamodules.tables import Table

_FILE = "tables/drebin-215-dataset-5560malware-9476-benign.csv"
_ORIGIN = 'Download it from figshare or Kaggle: "Android malware dataset for machine learning", by Yerima and Sezer.'


def read(data_dir: str) -> Samples:
    """The file's five `?` cells count as unset flags."""
    table = Table(find_file(data_dir, [_FILE, f"{_FILE}.gz"], _ORIGIN))
    marks = np.strings.upper(table.text("class"))
    if not np.isin(marks, ["B", "S"]).all():
        raise InputError(f"{table.file}: class must be B or S in every row.")
    columns = [name for name in table.columns if name != table.column("class")]
    features = compact(np.nan_to_num(table.numbers(columns, gaps=True)), str(table.file))
    labels = np.where(marks == "S", "malware", "benign")
    return Samples(FeatureSpace("drebin215", columns), features, labels, np.arange(len(labels)))
