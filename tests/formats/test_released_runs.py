"""Run folders and a sweep of malfit 0.2, whose table has copies, a text column and a leak, go on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import malfit_command, read_csv, train

import malfit
from datamodules.io.csv_files import write_csv
from malfit.cli import parse


def arguments(name):
    return json.loads(Path("arguments.json").read_text())[name]


def results(name):
    return [(line["id"], line["label"], line["predicted"]) for line in read_csv(Path(name, "predictions.csv"))]


@pytest.mark.parametrize("name", ["vanilla", "active", "mixed_labels"])
def test_a_run_resumes_in_its_folder_with_its_own_split_and_then_again(unpack, name):
    unpack(f"run_{name}")
    before, suspects = results(name), Path(name, "suspects.csv").read_bytes()
    for _ in range(2):
        train(Path(name), *arguments(name), f"ckpt_path={name}/checkpoints/last.ckpt")
        assert results(name) == before
    assert [file.read_bytes() for file in Path(name).glob("earlier*/suspects.csv")] == [suspects]


@pytest.mark.parametrize("name", ["lightgbm", "vanilla", "active"])
def test_month_start_takes_it_unless_a_training_label_has_changed(unpack, monkeypatch, name):
    unpack(f"run_{name}")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert "The malware class is 'malware'" in parse(["month", "start", "lab", f"../{name}"])()
    suspects, table = read_csv(Path("..", name, "suspects.csv")), Path("../table.csv").read_text().splitlines()
    swaps = {
        next(own["id"] for own in suspects if own["given"] == one): (one, other)
        for one, other in [("benign", "malware"), ("malware", "benign")]
    }
    for id, swap in swaps.items():
        table = [line.replace(*swap) if id in line.split(",") else line for line in table]
    Path("../table.csv").write_text("\n".join(table))
    with pytest.raises(malfit.InputError, match="not the rows and labels"):
        parse(["month", "start", "other", f"../{name}"])()


def test_a_classical_run_is_checked_by_its_model_where_its_table_was_touched(unpack):
    unpack("run_lightgbm")
    (table := Path("table.csv")).touch()
    assert "Started" in parse(["month", "start", "lab", "lightgbm"])()
    trained, lines = {line["id"] for line in read_csv(Path("lightgbm/suspects.csv"))}, read_csv(table)
    rows = [line for line in lines if trained & set(line.values())]
    for line, other in zip(rows, [row["signer"] for row in rows[::-1]], strict=True):
        line["signer"] = other  # The labels and the scaling stay as they were.
    write_csv(table, {key: [line[key] for line in lines] for key in lines[0]})
    with pytest.raises(malfit.InputError, match="not the rows and labels"):
        parse(["month", "start", "other", "lightgbm"])()


def test_a_repeated_sweep_reruns_only_what_was_on_other_rows(unpack):
    def repeat():
        done = malfit_command("train", *arguments("sweep"))
        assert done.returncode == 0, done.stderr
        assert len(list(Path("sweep").glob("*/metrics.json"))) == 4
        return done.stderr.count("Skipped")

    unpack("sweep")
    assert repeat() == 4
    shutil.rmtree("sweep")
    unpack("sweep")
    arrays = dict(np.load("rows.npz"))
    features = next(key for key in arrays if key.startswith("X"))
    arrays[features][:5] += 1
    np.savez("rows.npz", **arrays)
    assert repeat() == 0
