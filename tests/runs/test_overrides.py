import shutil

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from support import SMALL, config, read_csv, run_command, train

from datamodules.errors import InputError
from malfit.commands.report.write import write_report
from malfit.training.config.overrides import quoted
from malfit.training.config.resolving import resolve
from malfit.training.launching import sweep


def parsed(*arguments):
    return OverridesParser.create().parse_override(quoted(list(arguments))[-1])


@pytest.mark.parametrize(
    "name",
    [
        "plain (1).csv",
        "данные.csv",
        "a=b",
        "[2020] a.csv",
        "[x]",
        "it's",
        'a"b',
        "a,b",
        "size(kb)",
        "1.50",
        "C:\\é\\",
        "{}",
        "a&b;#",
    ],
)
def test_any_name_is_taken_as_typed(name):
    assert parsed(f"data.path={name}").value() == parsed(f"data.label={name}").value() == name


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("data.drop=[size (kB), 名前,a=b,x [0],'c,d']", ["size (kB)", "名前", "a=b", "x [0]", "c,d"]),
        ("data.drop=[007,1.10,3]", ["007", "1.10", 3]),
        ("data.no_label=[NA,unknown]", ["NA", "unknown"]),
        ("data.no_label=[]", []),
        ("hydra.searchpath=[file:///dir]", ["file:///dir"]),
        ("data.drop=größe", "größe"),
        ("data.path='a b'", "a b"),
        ("data.id=null", None),
        ("data.label=3", 3),
        ("+method.lr=1e-3", 0.001),
        ("recipe.hidden=[1,2]", [1, 2]),
    ],
)
def test_lists_and_what_hydra_reads_already(typed, value):
    assert parsed(typed).value() == value


def test_a_sweep_over_such_names(tmp_path):
    assert list(parsed("-m", "data.path=a (1).csv,é.csv").sweep_iterator())[1].text == "é.csv"
    assert list(parsed("-m", "data.path=choice(a.csv,b.csv)").sweep_iterator()) == ["a.csv", "b.csv"]
    assert list(parsed("-m", "seed=range(2)").sweep_iterator()) == [0, 1]
    (tmp_path / "a,b.csv").touch()
    assert parsed("-m", f"data.path={tmp_path}/a,b.csv").value() == f"{tmp_path}/a,b.csv"


@pytest.mark.parametrize("mode", [["hydra.run.dir="], ["-m", "hydra.sweep.dir="]])
def test_on_the_command_line(tmp_path, npz, mode):
    file = shutil.copy(npz[1].removeprefix("data.path="), tmp_path / "данные (1) [a=b].npz")
    done = run_command(*mode[:-1], "method=svm", "data=npz", f"data.path={file}", f"{mode[-1]}{tmp_path}/мой (run)")
    assert done.returncode == 0, done.stderr
    assert len(list((tmp_path / "мой (run)").rglob("metrics.json"))) == 1


@pytest.mark.parametrize(
    "key",
    ["data.noise", "data.label", "epochs", "recipe.epoch", "trainer.epochs", "transform.key", "callbacks.curves.n"],
)
def test_a_key_that_nothing_reads_is_refused(key):
    with pytest.raises(InputError, match=f"reads the key {key}"):
        resolve(config(f"+{key}=0.6"))


def test_unknown_keys_are_named_at_once_and_one_that_is_interpolated_is_read():
    with pytest.raises(
        InputError, match=r"key sed \(did you mean seed\?\), nor data\.noise \(did you mean data\.noise_rate"
    ):
        resolve(config("+data.noise=0.6", "+sed=1"))
    assert resolve(config("+base=3", "seed=${base}", "+trainer.max_steps=5"))["seed"] == 3


@pytest.mark.parametrize("method", ["static", "droidevolver", "adapt", "lightgbm"])
@pytest.mark.parametrize("key", ["labels_per_month=5", "oracle_error=0.1"])
def test_an_oracle_for_a_method_that_asks_none_is_refused(tmp_path, months, method, key):
    with pytest.raises(InputError, match=f"method={method} queries no labels"):
        train(tmp_path, *months, f"method={method}", key)


def test_in_a_sweep_it_runs_and_the_report_shows_no_labels(tmp_path, months):
    for name, options in {"static": ["learner=svm"], "active": ["learner=svm"], "svm": []}.items():
        overrides = [*SMALL, *months, f"method={name}", *options, "labels_per_month=5"]
        sweep.run_job(resolve(config(*overrides)), tmp_path / name, tmp_path, overrides)
    assert "static labels_per_month=0" in write_report(tmp_path)
    budgets = {line["method"]: line["labels_per_month"] for line in read_csv(tmp_path / "report.csv")}
    assert budgets == {"static": "0", "active": "5", "svm": "0"}
