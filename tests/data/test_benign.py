import logging

import numpy as np
import pytest
from support import drifting, train

from datamodules.errors import InputError
from datamodules.io.csv_files import write_csv
from datamodules.labels.benign import known_benign
from malfit.cli import parse


@pytest.mark.parametrize(
    ("names", "column", "benign"),
    [
        ("0 1", "class", "0"),
        ("0 1", "is_malware", "0"),
        ("0 1", "clean_label", "0"),
        ("0 1", "abnormal", "0"),
        ("-1 1", None, "-1"),
        ("0 1", "legitimate", None),
        ("0 1", "isBenign", None),
        ("0 1", "not_malware", None),
        ("0 1", "malware_or_benign", None),
        ("1 2", "malware", None),
        ("FALSE TRUE", "Malicious", "FALSE"),
        ("no yes", "is_clean", "yes"),
        ("no yes", "label", None),
        ("B G", "verdict", None),
        ("B S", "class", "B"),
        ("B M", "class", "B"),
        ("S U", "class", None),
        ("Benign Ransomware", "legitimate", "Benign"),
        ("bad good", None, "good"),
        ("malware non-malware", None, "non-malware"),
        ("malicious other", None, "other"),
        ("0 1", "is_ok", None),
        ("0 1", "undetected", None),
        ("0 whitelisted", None, None),
        ("Emotet malware", None, None),
        ("malware whitelisted", None, "whitelisted"),
        ("adware malware", None, None),
        ("benign clean", None, None),
        ("emotet zbot", None, None),
    ],
)
def test_what_settles_the_benign_class(names, column, benign):
    for order in (1, -1):
        assert known_benign(np.array(names.split()[::order]), None, column) == benign


@pytest.fixture
def table(tmp_path):
    def write(column, names, seen=None):
        rows = drifting()
        columns = {column: np.array(names)[rows["y"]], "seen": rows["months"] if seen is None else seen(rows["months"])}
        write_csv(tmp_path / "t.csv", columns | {f"x{place}": own for place, own in enumerate(rows["X"].T)})
        return ["data=table", f"data.path={tmp_path}/t.csv", f"data.label={column}", "data.time=seen"]

    return write


@pytest.mark.parametrize(("column", "names"), [("legitimate", [1, 0]), ("verdict", ["G", "B"])])
def test_what_depends_on_the_malware_class_asks_for_it(tmp_path, table, caplog, column, names):
    caplog.set_level(logging.INFO)
    plain = train(tmp_path / "plain", *table("verdict", ["benign", "malware"]), "method=static", "learner=svm")
    assert "The malware class is 'malware'" in caplog.text
    with pytest.raises(InputError, match=r"data\.benign=NAME"):
        train(tmp_path / "run", *table(column, names), "method=scout")
    named = train(tmp_path / "run", *table(column, names), "method=static", "learner=svm", f"data.benign={names[0]}")
    assert named["months/mean_f1"] == plain["months/mean_f1"]
    assert f"The malware class is '{names[1]}'" in parse(["month", "start", f"{tmp_path}/lab", f"{tmp_path}/run"])()

    train(tmp_path / "run", *table(column, names), "method=svm")
    assert "do not say which class is malware" in caplog.text
    with pytest.raises(InputError, match="--benign=NAME"):
        parse(["month", "start", f"{tmp_path}/other", f"{tmp_path}/run"])()
