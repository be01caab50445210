"""Microsoft's BIG 2015 challenge (Ronen et al., 2018), as 103 static features by dchad/malware-detection."""

import numpy as np

from datamodules.errors import InputError
from datamodules.files import find_file
from datamodules.samples import FeatureSpace, Samples
from datamodules.tables import Table

_ORIGIN = (
    "Download sorted-train-features-combined.csv and trainLabels.csv from "
    "https://github.com/dchad/malware-detection (mmcc/data/)."
)
FAMILIES = np.array(
    ["Ramnit", "Lollipop", "Kelihos_ver3", "Vundo", "Simda", "Tracur", "Kelihos_ver1", "Obfuscator.ACY", "Gatak"]
)


def read(data_dir: str) -> Samples:
    """Join the features to the labels by file name: the two files differ in row order."""
    table = Table(find_file(data_dir, ["big2015/sorted-train-features-combined.csv"], _ORIGIN))
    answers = Table(find_file(data_dir, ["big2015/trainLabels.csv"], _ORIGIN))
    numbers = answers.numbers([answers.column("Class")]).ravel()
    if not np.isin(numbers, range(1, len(FAMILIES) + 1)).all():
        raise InputError(f"{answers.file}: Class must be a whole number from 1 to {len(FAMILIES)}.")
    family_of = dict(zip(answers.text("Id"), FAMILIES[numbers.astype(int) - 1], strict=True))
    ids = table.text("filename")
    if missing := [name for name in ids if name not in family_of]:
        raise InputError(f"{answers.file} has no label for {len(missing)} rows of {table.file}, such as {missing[0]}.")
    columns = [name for name in table.columns if name != table.column("filename")]
    labels = np.array([family_of[name] for name in ids])
    return Samples(FeatureSpace("big2015", columns), table.numbers(columns), labels, ids)
