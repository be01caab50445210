"""The `malfit` command. Each subcommand imports only what it needs."""

import argparse
import gc
import signal
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from datamodules.errors import InputError
from datamodules.memory import reuse_freed_memory


def main() -> None:
    """Run the subcommand on the command line."""
    if sys.argv[1:2] == ["train"]:
        import train

        del sys.argv[1]  # Hydra reads the rest.
        train.main()
        return
    options = vars(_parser().parse_args())
    gc.set_threshold(100_000)  # Imports make many objects that live to the end.
    reuse_freed_memory()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that clean-ups run.
    try:
        print(options.pop("run")(**options))
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        gc.freeze()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="malfit", description="Malware classifiers for noisy labels and drift.")
    parser.add_argument("--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    commands.add_parser("train", help="train and evaluate, as train.py does (see malfit train --help)")

    def command(name: str, run: Callable[..., str], out: str = "") -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        own.set_defaults(run=run)
        if out:
            own.add_argument("-o", "--out", type=Path, required=True, help=out)
            own.add_argument("-j", "--jobs", type=_positive, help="cores to use (default: all)")
        return own

    report = command("report", _report)
    report.add_argument("sweep", metavar="SWEEP_DIR", type=Path, help="a hydra.sweep.dir, or a folder of several")
    extract = command("extract", _extract, "an .npz for vectors, or a .jsonl for EMBER records")
    extract.add_argument("paths", metavar="PATH", type=Path, nargs="+", help="files and folders")
    extract.add_argument("--features", default="ember_v2", help="ember_v2 (default), ember_v1 or morse_1024")
    vectorize = command("vectorize", _vectorize, "an .npz, which gets X, y, sha256, months and families")
    vectorize.add_argument("files", metavar="JSONL", type=Path, nargs="+", help="plain, .gz, .bz2, .xz or .zst")
    predict = command("predict", _predict, "a CSV of path, sha256, verdict, confidence and status")
    predict.add_argument("model", metavar="MODEL_DIR", type=Path, help="a run's folder, or its model/")
    predict.add_argument(
        "paths", metavar="PATH", type=Path, nargs="+", help="executables, folders, .npz, .jsonl or tables"
    )
    return parser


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
    from malfit.report.write import write_report

    return f"{write_report(sweep)}\nWrote {sweep / 'report.html'}, and .md, .csv and .tex beside it."


def _extract(paths: list[Path], out: Path, features: str, jobs: int | None) -> str:
    """Make EMBER's features of Windows executables, without running them. Repeat it to resume."""
    from malfit.extracting import extract_to

    return f"Wrote {out} and {out.name}.status.csv: {_listed(extract_to(paths, out, features, jobs))}."


def _vectorize(files: list[Path], out: Path, jobs: int | None) -> str:
    """Turn EMBER records of version 1 or 2 into vectors."""
    from datamodules.features.vectorize import vectorize_files

    return f"Wrote {vectorize_files(files, out, jobs)} rows to {out}."


def _predict(model: Path, paths: list[Path], out: Path, jobs: int | None) -> str:
    """Give a trained model's verdict on executables, or on the rows of a feature file."""
    from malfit.predicting import predict_to

    return f"Wrote {out}: {_listed(predict_to(model, paths, out, jobs))}."


def _listed(statuses: Counter[str]) -> str:
    return ", ".join(f"{count} {status}" for status, count in statuses.most_common()) or "no rows"
