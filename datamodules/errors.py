"""The error that users see as one message, and checks that raise it."""

import inspect
import math
from collections.abc import Callable, Collection, Mapping

from datamodules.io.escaping import printable_lines


class InputError(ValueError):
    """A file or setting cannot be used. The message names it, the cause and the fix."""

    def __str__(self) -> str:
        return printable_lines(super().__str__())


def reason_in(error_text: str) -> str:
    """A failure on one line: a traceback's last, or all of a message."""
    lines = error_text.strip().splitlines()
    return " ".join(map(str.strip, lines[-1:] if error_text.startswith("Traceback") else lines))


def check_number(key: str, value: object, low: float, high: float = math.inf) -> None:
    """Require `low <= value <= high`."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise InputError(f"{key}={value} is not a number.")
    if not low <= value <= high:
        span = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        percent = high == 1 and 1 < value <= 100
        hint = f" It is a fraction: for {value:g}% write {key}={value / 100:g}." if percent else ""
        raise InputError(f"{key}={value} must be {span}.{hint}")


def check_whole(key: str, value: object, low: float, high: float = math.inf) -> None:
    """Require a whole number with `low <= value <= high`."""
    check_number(key, value, low, high)
    if not isinstance(value, int):
        raise InputError(f"{key}={value} must be a whole number.")


def check_choice(key: str, value: object, choices: Collection[object]) -> None:
    """Require one of `choices`."""
    if value not in list(choices):
        raise InputError(f"{key}={value} is not known. Choose from: {', '.join(map(str, choices))}.")


def check_format(version: int, newest: int) -> None:
    """Require a stored file's format version to be one that this release reads. The caller names the file."""
    if version > newest:
        raise ValueError(f"its format, version {version}, needs a newer malfit")


def check_arguments(group: str, function: Callable[..., object], arguments: Mapping[str, object]) -> None:
    """Require that `function` takes each of these settings."""
    try:
        inspect.signature(function).bind_partial(**arguments)
    except TypeError as error:
        raise InputError(f"{group}: {getattr(function, '__name__', function)} {error}.") from error
