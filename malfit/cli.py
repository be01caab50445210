"""The `malfit` command. Each subcommand imports only what it needs."""

import argparse
import sys
from importlib.metadata import version
from pathlib import Path

from datamodules.errors import InputError


def main() -> None:
    """Run the subcommand on the command line."""
    parser = argparse.ArgumentParser(prog="malfit", description="Malware classifiers for noisy, imbalanced labels.")
    parser.add_argument("--version", action="version", version=version("malfit"))
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("train", help="train and evaluate, as train.py does (see malfit train --help)")
    about = "write report.html, .md, .csv and .tex into a sweep's folder: means over seeds, t-tests and plots"
    report = commands.add_parser("report", help=about, description=about)
    report.add_argument(
        "sweep", metavar="SWEEP_DIR", type=Path, help="the sweep's hydra.sweep.dir, or a folder of several"
    )

    if sys.argv[1:2] == ["train"]:
        import train

        del sys.argv[1]  # Hydra reads the rest.
        train.main()
        return
    options = parser.parse_args()
    from malfit.report.write import write_report

    try:
        print(write_report(options.sweep))
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    print(f"Wrote {options.sweep / 'report.html'}, and .md, .csv and .tex beside it.")
