"""malfit's top-level packages have common names, which a user's own files can hide."""

from importlib.util import find_spec
from pathlib import Path


def hidden_package() -> str:
    """A line that names the file or folder which hides one, or nothing."""
    for name in ("callbacks", "conf", "datamodules", "lightning_modules"):
        spec, ours = find_spec(name), Path(__file__).parents[1] / name / "__init__.py"
        if spec and (spec.origin is None or not ours.samefile(spec.origin)):
            theirs = next(iter(spec.submodule_search_locations or []), spec.origin)
            return f"{theirs} hides malfit's own package `{name}`. Rename it, or run from another folder."
    return ""
