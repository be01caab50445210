"""The `malfit` command, and `python -m malfit`."""

import sys

from malfit.shadowing import hidden_package


def main() -> None:
    if problem := hidden_package():
        sys.exit(f"Error: {problem}")
    from malfit import cli

    cli.main()


if __name__ == "__main__":
    main()
