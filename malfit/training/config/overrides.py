"""Overrides as people type them. Hydra's grammar has no place for spaces, brackets, `=` or non-Latin letters."""

import re
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

_OVERRIDE = re.compile(r"(\+{0,2}[\w./@]+=)(.+)", re.DOTALL)
_PLAIN = re.compile(r"[A-Za-z./][\w./-]*", re.ASCII)
# Keys whose value is one path or one name, even if it looks like a list or a number.
_TAKES_NAME = re.compile(
    r"(^\+*|\.)(path|clean_path|ckpt_path|dir|data_dir|cache_dir|key_file|label|labels|clean_label|id|time|families|sheet)=$"
)
_TAKES_NAMES = re.compile(r"\.(drop|keep|text|no_label|corrections)=$")


def quoted(arguments: list[str]) -> list[str]:
    """The command line, with Hydra's quotes around each value that it would refuse or misread."""
    in_sweep = any(
        word in ("-m", "--multirun") or word.startswith(("experiment=", "hydra.mode=")) for word in arguments
    )
    overrides = ((word, _OVERRIDE.fullmatch(word)) for word in arguments)
    return [found[1] + _value(found[1], found[2], in_sweep) if found else word for word, found in overrides]


def _value(key: str, text: str, in_sweep: bool) -> str:
    if _PLAIN.fullmatch(text):
        return text
    takes_name, is_list = bool(_TAKES_NAME.search(key)), text[0] + text[-1] == "[]"
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except HydraException:
        if is_list and not takes_name:
            return f"[{_each(text[1:-1], bool(_TAKES_NAMES.search(key)))}]"
    else:
        if _TAKES_NAMES.search(key) and not override.is_sweep_override():
            return f"[{_each(text[1:-1], True)}]" if is_list else _value("path=", text, False)
        if not takes_name or (in_sweep and text.startswith(("choice(", "range(", "sort("))):
            return text
        if not override.is_sweep_override():
            value = override.value()
            is_misread = isinstance(value, list | dict) or (isinstance(value, int | float) and str(value) != text)
            return _quote(text) if is_misread else text
    is_choice = in_sweep and not (takes_name and Path(text).expanduser().exists())
    return _each(text, takes_name) if is_choice and len(_parts(text)) > 1 else _quote(text)


def _each(text: str, takes_name: bool) -> str:
    return ",".join(_value("path=" if takes_name else "", part, False) for part in _parts(text))


def _parts(text: str) -> list[str]:
    """What lies between the commas that are outside of quotes and brackets."""
    found = re.findall(r"""(?:(?<![^,\s])'[^']*'|(?<![^,\s])"[^"]*"|\([^()]*\)|\[[^][]*\]|[^,])+""", text)
    return [part for part in map(str.strip, found) if part]


def _quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
