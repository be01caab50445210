"""Commands in messages, quoted so that they work when pasted."""

import os
import re
import shlex
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Advice:
    """What the running command is like: the columns that it drops, and whether it takes options or config keys."""

    dropped: Collection[str] = ()
    options: bool = False

    def key(self, name: str) -> str:
        return f"--{name} NAME" if self.options else f"data.{name}=NAME"

    def adding(self, key: str, names: Iterable[str], earlier: Iterable[str]) -> list[str]:
        """Arguments that add `names` to a list. Options add up, but an override must repeat the `earlier` names."""
        if self.options:
            return [f"--{key}={name}" for name in names]
        return [f"data.{key}=[{','.join(map(_for_hydra, [*earlier, *names]))}]"]


def rerun_with(arguments: Sequence[str], file: Path) -> str:
    """The running command with these arguments, if it names `file`. They replace its overrides of the same keys."""
    if not any(file.name in argument for argument in sys.argv[1:]):
        return f"add to the command: {for_shell(arguments)}"
    keys = tuple(f"{word.partition('=')[0]}=" for word in arguments if not word.startswith("-"))
    command = [word for word in sys.orig_argv if not word.startswith(keys)]
    is_script = Path(command[1]).name == "malfit"
    return f"run: {for_shell([*command[is_script:], *arguments])}"


def for_shell(words: Iterable[str]) -> str:
    """Control characters are spelled out, as bash and zsh read them, since messages never show them raw."""

    def spelled_out(word: str) -> str:
        return re.sub(rb"[^ -~]|[\\'!]", lambda byte: rb"\x%02x" % ord(byte[0]), os.fsencode(word)).decode()

    return " ".join(shlex.quote(word) if word.isprintable() else f"$'{spelled_out(word)}'" for word in words)


def _for_hydra(name: str) -> str:
    if re.fullmatch(r"(?ai)(?!(null|true|false|inf|nan)$)[a-z][\w.]*", name):
        return name
    name = re.sub(r"(\\*)\$\{", r"\1\1\\${", name)
    return '"' + re.sub(r'(\\*)("|\Z)', lambda match: 2 * match[1] + '\\"' * bool(match[2]), name) + '"'
