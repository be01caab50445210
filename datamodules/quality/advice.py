"""Commands in messages, quoted so that they work when pasted."""

import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path


def list_override(key: str, names: Iterable[str]) -> str:
    """`key=[...]` as Hydra reads it."""
    return f"{key}=[{','.join(map(_for_hydra, names))}]"


def rerun_with(arguments: Sequence[str], file: Path) -> str:
    """The running command with these arguments, if it names `file`. They replace its overrides of the same keys."""
    if not any(file.name in argument for argument in sys.argv[1:]):
        return f"add to the command: {shlex.join(arguments)}"
    keys = tuple(f"{own.partition('=')[0]}=" for own in arguments if not own.startswith("-"))
    command = [own for own in sys.orig_argv if not own.startswith(keys)]
    is_script = Path(command[1]).name == "malfit"
    return f"run: {shlex.join([*command[is_script:], *arguments])}"


def _for_hydra(name: str) -> str:
    if re.fullmatch(r"(?ai)(?!(null|true|false|inf|nan)$)[a-z][\w.]*", name):
        return name
    name = re.sub(r"(\\*)\$\{", r"\1\1\\${", name)
    return '"' + re.sub(r'(\\*)("|\Z)', lambda found: 2 * found[1] + '\\"' * bool(found[2]), name) + '"'
