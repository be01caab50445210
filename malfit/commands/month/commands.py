"""The steps of `malfit month` on the command line."""

import argparse
import pkgutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any


def add_steps(steps: Any, positive: Callable[[str], int]) -> None:
    """Add a parser for each step. A step's module is imported only when it runs."""

    def step(name: str, home: str, about: str) -> Callable[..., Any]:
        parser: argparse.ArgumentParser = steps.add_parser(name, help=about, description=about)
        parser.set_defaults(command=partial(_run, f"malfit.commands.month.{home}", name))
        parser.add_argument("state", metavar="STATE", type=Path, help="the state folder")
        return parser.add_argument

    add = step("start", "start:start", "Make a state folder from a trained detector.")
    add("run", metavar="RUN_DIR", type=Path, help="the folder of a finished run with two classes")
    add("--benign", metavar="NAME", help="which class is not malware, if the names do not say")
    add("--data", metavar="PATH", type=Path, help="the run's data.path or data_dir, if that has moved")
    score = step("score", "scoring:score", "Score a new batch with the model in use, and record it.")
    score("-o", "--out", type=Path, help="a CSV of verdicts and alarms")
    score("--name", help="of the batch, such as 2024-03 (default: that of the first path)")
    add = step("export", "exporting:export", "Write the samples of a batch that are worth an analyst's time.")
    add("-o", "--out", type=Path, required=True, help="a new CSV, with an empty column `label`")
    add("-n", "--budget", type=positive, default=50, help="how many samples (default: 50)")
    add("--batch", type=positive, metavar="NUMBER", help="default: the last")
    add = step("import", "importing:import_answers", "Take answers on scored samples: all, some, late or corrected.")
    add("file", metavar="ANSWERS", type=Path, help="a table with ids and labels; lines with no label are skipped")
    add("--id", metavar="COLUMN", help="default: id or sha256")
    add("--label", metavar="COLUMN", help="default: label or answer")
    add("--withdraw", action="store_true", help="take back the file's answers")
    add("--again", action="store_true", help="let its labels overrule later corrections, or be checked again")
    add = step("update", "updating:update", "Learn from the answers, and use the new model if it passes the check.")
    add("--dry-run", action="store_true", help="say what would happen, and change nothing")
    step("approve", "updating:approve", "Use the model and the answers that the last update refused.")
    protect = step(
        "protect", "protecting:protect", "Add samples that must stay clean: no update may start to flag them."
    )
    protect("--remove", action="store_true", help="stop protecting these samples")
    for add in score, protect:
        add("paths", metavar="PATH", type=Path, nargs="+", help="executables, folders, .npz, .jsonl or tables")
        add("--id", metavar="COLUMN", help="a table's column of ids (default: the run's, sha256 or path)")
        add("-j", "--jobs", type=positive, help="cores for reading executables (default: all)")
    add = step("status", "status:status", "Show the model in use, and each batch's drift and alarms.")
    add("-o", "--out", type=Path, help="also write the batches as a .csv, or plot their drift as a .png")
    step("history", "status:history", "Show every step that changed the folder.")
    add = step("rollback", "updating:roll_back", "Use an earlier model again. The answers stay.")
    add("--to", type=int, metavar="NUMBER", help="default: the one that the present model replaced")


def _run(home: str, name: str, /, state: Path, **options: Any) -> str:
    from malfit.commands.month.state import opened

    step = pkgutil.resolve_name(home)
    if name == "start":
        return str(step(state, **options))
    with opened(state, writes=name not in ("export", "status", "history") and not options.get("dry_run")) as folder:
        return str(step(folder, **options))
