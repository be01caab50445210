import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from support import ROOT, blobs, config, drifting, launcher, read_csv, train

from datamodules.io.csv_files import write_csv
from malfit.cli import _parser, parse
from malfit.training.config.combinations import check_combination
from malfit.training.config.resolving import resolve

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_links_between_pages_lead_somewhere():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [link for link in links if not link.exists()] == []


def commands_of(page):
    """Each command in a page's blocks of shell, as its words."""
    blocks = [text for kind, text in re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL) if not kind]
    lines = [part for block in blocks for line in block.splitlines() for part in line.split("&&")]
    return [words for line in lines if {"train.py", "malfit"} & set(words := shlex.split(line, comments=True))]


def write_table(name, words):
    """With just the columns that a command names."""
    rows = drifting(rows=50, seed=len(name))
    known = {
        "sha256": [f"{name[:3]}{number:x}" for number in range(300)],
        "family": np.where(rows["y"], rows["families"], "d"),
        "verdict": np.where(rows["y"], "malware", "benign"),
        "seen": rows["months"],
        "vt_count": 20 * rows["y"],
    }
    named = {key: known[key] for key in known if re.search(rf"\b{key}\b", " ".join(words))}
    named = named or {"family": known["family"]}
    write_csv(Path(name), named | {f"x{number}": column for number, column in enumerate(rows["X"].T)})


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.stem)
def test_the_documented_commands(page, tmp_path, monkeypatch):
    """Those on a user's files run. One that needs a public set, a sweep or a cluster has its settings checked."""
    monkeypatch.chdir(tmp_path)
    np.savez("mine.npz", **blobs())
    for folder, name in [("samples/benign", "t32.exe"), ("samples/malware", "w64.exe"), ("new_files", "t64.exe")]:
        Path(folder).mkdir(parents=True)
        for number in range(130 if page.stem == "sift" else 30):  # A rate of unknown families needs more.
            Path(folder, f"{number}.exe").write_bytes(launcher(name) + bytes(number))
    for words in commands_of(page):
        for name in {"mine.csv", "march.csv", "april.csv"} & {word.removeprefix("data.path=") for word in words}:
            write_table(name, words if name == "mine.csv" else ["sha256"])
        if "train.py" in words:
            check_training([word for word in words[words.index("train.py") + 1 :] if word not in ("--cfg", "job")])
        elif "--help" not in words:
            command = parse(words[1:])
            if words[1:3] == ["month", "import"]:
                write_csv(Path(words[-1]), {"id": [read_csv(Path(words[-1]))[0]["id"]], "label": ["benign"]})
            if words[1] != "report":
                command()
            for out in (words[place + 1] for place, word in enumerate(words) if word == "-o"):
                assert Path(out).stat().st_size > 30


def check_training(arguments):
    if "$M" in str(arguments) or "trainer.num_nodes=2" in arguments:  # These need their shell, or their launcher.
        return
    parsed = OverridesParser.create().parse_overrides([word for word in arguments if word != "-m"])
    points = BasicSweeper.split_arguments(parsed, None)[0]
    for point in {tuple(points[0]), tuple(points[-1])}:
        check_combination(resolve(config(*point)))
    if re.search(r"data.path=(mine|samples)", str(arguments)):
        assert train(Path("run"), *points[0])["test/accuracy"] > 0.5


def test_every_command_and_option_has_help():
    waiting, seen = [_parser()], 0
    for parser in waiting:
        for action in parser._actions:
            if isinstance(action.choices, dict):
                waiting += action.choices.values()
                assert all(choice.help for choice in action._choices_actions)
            else:
                seen += 1
                assert action.help and parser.format_help(), f"{parser.prog} {action.dest}"
    assert seen > 80


def test_every_experiment_is_in_the_table_of_the_papers():
    listed = re.findall(r"^\| [^|]+ \| `(\w+)` \|", (ROOT / "docs/papers.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(file.stem for file in (ROOT / "conf/experiment").glob("*.yaml"))
