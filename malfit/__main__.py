"""`python -m malfit` is the `malfit` command."""

from malfit.cli import main

if __name__ == "__main__":
    main()
