"""Users' names as words that can be pasted into a command."""

import re
import shlex
from collections.abc import Iterable

_PLAIN = re.compile(r"(?!(null|true|false|inf|nan)$)[a-z]\w*|0|[1-9]\d*", re.ASCII | re.IGNORECASE)


def list_override(key: str, names: Iterable[str]) -> str:
    """`key=[names]`, quoted for OmegaConf, for Hydra and then for the shell."""
    return shell_word(f"{key}=[{','.join(map(_hydra_word, dict.fromkeys(names)))}]")


def shell_word(text: str) -> str:
    """Control characters are spelled out, as bash and zsh read them, since messages never show them raw."""
    if text.isprintable():
        return shlex.quote(text)
    return (
        "$'" + "".join(chr(b) if 32 <= b < 127 and chr(b) not in "\\'!" else f"\\x{b:02x}" for b in text.encode()) + "'"
    )


def _hydra_word(name: str) -> str:
    if _PLAIN.fullmatch(name):
        return name
    name = re.sub(r"(\\*)\$\{", r"\1\1\\${", name)
    return '"' + re.sub(r'(\\*)("|\Z)', lambda found: found[1] * 2 + found[2].replace('"', '\\"'), name) + '"'
