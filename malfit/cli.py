"""The `malfit` command."""

import argparse
import sys
from importlib.metadata import version


def main() -> None:
    """Run the subcommand on the command line."""
    parser = argparse.ArgumentParser(prog="malfit", description="Malware classifiers for noisy, imbalanced labels.")
    parser.add_argument("--version", action="version", version=version("malfit"))
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("train", add_help=False, help="train and evaluate, as train.py does (see train --help)")
    parser.parse_args(sys.argv[1:2])

    import train

    del sys.argv[1]  # Hydra reads the rest.
    train.main()
