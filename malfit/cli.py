"""The `malfit` command. Each subcommand imports only what it needs."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from datamodules.errors import InputError
from datamodules.io.escaping import printable_lines
from datamodules.runtime.memory import reuse_freed_memory
from datamodules.runtime.process import WithoutPandas, as_program
from malfit.commands.month.commands import add_steps

_SHEET = "a workbook's sheet (default: the visible one with the most cells)"


def main() -> None:
    """Run the subcommand on the command line."""
    if sys.argv[1:2] == ["train"]:
        import train

        del sys.argv[1]  # Hydra reads the rest.
        train.main()
        return
    command = parse(sys.argv[1:])
    reuse_freed_memory()
    if not any("." in str(command.keywords.get(key)) for key in ("features", "backbone")):  # A user's code may need it.
        sys.meta_path.insert(0, WithoutPandas())
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with as_program():
        try:
            print(printable_lines(command()))
        except (InputError, OSError) as error:
            sys.exit(f"Error: {error}")


def parse(arguments: list[str]) -> partial[str]:
    """The command that these arguments ask for. It returns its message."""
    options = vars(_parser().parse_args(arguments))
    return partial(options.pop("command"), **options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="malfit", description="Malware classifiers for noisy labels and drift.")
    parser.add_argument("--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    commands.add_parser("train", help="train and evaluate, as train.py does (see malfit train --help)")

    def command(name: str, run: Callable[..., str], out: str = "", among: Any = commands) -> argparse.ArgumentParser:
        subparser: argparse.ArgumentParser = among.add_parser(name, help=run.__doc__, description=run.__doc__)
        subparser.set_defaults(command=run)
        if out:
            subparser.add_argument("-o", "--out", type=Path, required=True, help=out)
            subparser.add_argument("-j", "--jobs", type=_positive, help="cores to use (default: all)")
        return subparser

    report = command("report", _report)
    report.add_argument("sweep", metavar="SWEEP_DIR", type=Path, help="a hydra.sweep.dir, or a folder of several")
    extract = command("extract", _extract, "an .npz for vectors, or a .jsonl for EMBER records")
    extract.add_argument("paths", metavar="PATH", type=Path, nargs="+", help="files and folders")
    extract.add_argument(
        "--features", default="ember_v2", help="ember_v2 (default), ember_v1, morse_1024 or MODULE.CLASS"
    )
    vectorize = command("vectorize", _vectorize, "an .npz, which gets X, y, sha256, months and families")
    vectorize.add_argument("files", metavar="JSONL", type=Path, nargs="+", help="plain, .gz, .bz2, .xz or .zst")
    predict = command("predict", _predict, "a CSV of path, sha256, verdict, confidence and status")
    predict.add_argument("model", metavar="MODEL_DIR", type=Path, help="a run's folder, its model/, or a state folder")
    predict.add_argument(
        "paths", metavar="PATH", type=Path, nargs="+", help="executables, folders, .npz, .jsonl or tables"
    )
    predict.add_argument("--key", type=Path, help="the key of a model that was trained on transformed features")
    predict.add_argument("--features", metavar="MODULE.CLASS", help="your own extractor, if the model has one")
    predict.add_argument("--backbone", metavar="MODULE.CLASS", help="your own backbone, if the model has one")
    predict.add_argument("--id", metavar="COLUMN", help="a table's column of ids, which become the paths")
    predict.add_argument("--sheet", help=_SHEET)
    about = "answer (unknown) for samples unlike any trained on, and for this share of known ones, such as 0.05"
    predict.add_argument("--unknown-rate", type=float, metavar="RATE", help=about)

    inspect = command("audit", _audit_data)
    _add_source(inspect)
    inspect.add_argument("-o", "--out", type=Path, help="also write all findings as JSON")
    about = "Keep a deployed detector current, month by month, in a state folder."
    add_steps(
        commands.add_parser("month", help=about, description=about).add_subparsers(metavar="STEP", required=True),
        _positive,
    )

    about = "Share a data set without its samples."
    sharing = commands.add_parser("share", help=about, description=about).add_subparsers(metavar="STEP", required=True)
    command("keygen", _keygen, among=sharing).add_argument("-o", "--out", type=Path, required=True, help="the key file")
    apply, audit = command("apply", _apply, among=sharing), command("audit", _audit, among=sharing)
    for step in apply, audit:
        _add_source(step)
        step.add_argument("--key", type=Path, required=True, help="a file from malfit share keygen")
        step.add_argument("--transform", help="default, paper_raw, minhash, hash, simhash, f2t2, f9t2 or f9t9")
        step.add_argument(
            "--set", action="append", default=[], dest="changes", metavar="KEY=VALUE", help="change a setting of it"
        )
    apply.add_argument("-o", "--out", type=Path, required=True, help="the shared set, an .npz")
    apply.add_argument("--append", action="store_true", help="add the rows to that set")
    about = "a column that is meant as a feature, although it alone tells nearly every label"
    apply.add_argument("--keep", action="append", metavar="COLUMN", help=about)
    audit.add_argument("-o", "--out", type=Path, help="also write the figures as JSON")
    return parser


def _add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", type=Path, help="an .npz, a table, EMBER records, or a folder")
    parser.add_argument("--label", help="a table's column of labels; for EMBER records, family takes avclass")
    parser.add_argument("--id", help="a table's column of ids")
    parser.add_argument("--families", metavar="COLUMN", help="a table's column of families, beside the labels")
    parser.add_argument("--time", help="a table's column of dates")
    parser.add_argument(
        "--date-order", choices=["dmy", "mdy", "ymd"], help="where dates such as 03/04/2020 do not tell"
    )
    parser.add_argument(
        "--text", action="append", metavar="COLUMN", help="a column of categories that look like numbers"
    )
    parser.add_argument("--drop", action="append", metavar="COLUMN", help="another column that is no feature")
    parser.add_argument("--sheet", help=_SHEET)
    about = "whether a table's first row names its columns, where its cells do not tell"
    parser.add_argument("--header", action=argparse.BooleanOptionalAction, help=about)
    about = "what to do with cells that are no numbers, in a column of numbers (default: refuse)"
    parser.add_argument("--stray-cells", choices=["refuse", "missing"], default="refuse", help=about)
    about = "a cell that means no label, in place of the usual ones such as #N/A and null"
    parser.add_argument("--no-label", action="append", metavar="TEXT", help=about)
    parser.add_argument("--labels", metavar="TABLE", help="labels by id, for a table's rows or a folder's files")
    parser.add_argument(
        "--features", help="of a folder: ember_v2 (default), morse_1024, bytes, or for images rgb or grey"
    )
    parser.add_argument("--size", type=_positive, help="bytes taken of each file (2000000), or an image's side (224)")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(version("malfit"))
        parser.exit()


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def _report(sweep: Path) -> str:
    """Write report.html, .md, .csv and .tex into a sweep's folder: means over seeds, t-tests and plots."""
    from malfit.commands.report.write import write_report

    return f"{write_report(sweep)}\nWrote {sweep / 'report.html'}, and .md, .csv and .tex beside it."


def _extract(paths: list[Path], out: Path, features: str, jobs: int | None) -> str:
    """Make features of Windows executables, or with your own extractor, without running them. Repeat it to resume."""
    from malfit.commands.extract import extract_to

    return f"Wrote {out} and {out.name}.status.csv: {_listed(extract_to(paths, out, features, jobs))}."


def _vectorize(files: list[Path], out: Path, jobs: int | None) -> str:
    """Turn EMBER records of version 1 or 2 into vectors."""
    from datamodules.features.pe.vectorize import vectorize_files

    return f"Wrote {vectorize_files(files, out, jobs)} rows to {out}."


def _predict(out: Path, **options: Any) -> str:
    """Give a trained model's verdict on executables, or on the rows of a feature file."""
    from malfit.commands.predict import predict_to

    return f"Wrote {out}: {_listed(predict_to(out=out, **options))}."


def _audit_data(out: Path | None, **source: Any) -> str:
    """Look for duplicates, conflicting labels, and label leakage, before you train."""
    from malfit.commands.audit import audit
    from malfit.commands.source import Source

    return audit(Source(**source), out)


def _keygen(out: Path) -> str:
    """Make a secret key, readable by you alone."""
    from datamodules.transforms.sharing.keys import Key

    return f"Wrote the key {Key.create(out).fingerprint} to {out}. Keep a copy: nothing can replace it."


def _apply(key: Path, out: Path, transform: str | None, changes: list[str], append: bool, **source: Any) -> str:
    """Transform your data with a key, into a set that others can train on."""
    from malfit.commands.share.commands import apply
    from malfit.commands.source import Source

    return apply(Source(**source), key, out, transform, changes, append)


def _audit(key: Path, out: Path | None, transform: str | None, changes: list[str], **source: Any) -> str:
    """Measure what the set made from your data would give away, and the accuracy that it would lose."""
    from malfit.commands.share.commands import audit
    from malfit.commands.source import Source

    return audit(Source(**source), key, out, transform, changes)


def _listed(statuses: Counter[str]) -> str:
    return ", ".join(f"{count} {status}" for status, count in statuses.most_common()) or "no rows"
