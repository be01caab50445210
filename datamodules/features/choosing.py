"""The extractor that a setting or a saved model names."""

import math
from collections.abc import Callable, Sequence

from datamodules import raw
from datamodules.errors import InputError, check_whole
from datamodules.features.extractor import Extractor
from datamodules.features.pe.extractors import WIDTHS, Ember, Morse
from datamodules.features.raw_files import Pixels, RawBytes
from datamodules.runtime.importing import imported

Choice = str | Extractor | type[Extractor]


def built_in(name: str, raw_width: int = 0, rename: Callable[..., None] | None = None) -> Extractor | None:
    """malfit's extractor of this feature set, if it has one. No name makes it import a user's code."""
    if name in WIDTHS:
        return (Morse if name == Morse.name else Ember)(name, rename)
    if name in (raw.RGB, raw.GREY):
        return Pixels(name, math.isqrt(raw_width // 3 if name == raw.RGB else raw_width))
    return RawBytes(raw_width) if name == raw.BYTES else None


def chosen(
    key: str,
    choice: Choice,
    names: Sequence[str] = tuple(WIDTHS),
    raw_width: int = 0,
    rename: Callable[..., None] | None = None,
) -> Extractor:
    """The user's setting `key`: one of these built-in `names`, or their own extractor, its class or MODULE.CLASS."""
    if isinstance(choice, str) and choice in names and (extractor := built_in(choice, raw_width, rename)):
        return extractor
    given = imported(key, choice) if isinstance(choice, str) and "." in choice else choice
    given = given() if isinstance(given, type) and issubclass(given, Extractor) else given
    if not isinstance(given, Extractor):
        raise InputError(
            f"{key}={choice} is not known. Choose from: {', '.join(names)}, or a subclass of malfit.Extractor as "
            "MODULE.CLASS."
        )
    if not isinstance(name := getattr(given, "name", None), str) or name in ("", "npz", *WIDTHS, *raw.RAW):
        raise InputError(f"{key}: {type(given).__name__}.name must be a new name for its features, not {name!r}.")
    check_whole(f"{type(given).__name__}.width", getattr(given, "width", None), 1)
    return given
