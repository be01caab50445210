"""malfit's Python API. `__init__.pyi` lists it. A name is imported at its first use, so commands start quickly."""

import ast
import pkgutil
from functools import cache
from pathlib import Path
from typing import Any

from malfit.shadowing import hidden_package


@cache
def _homes() -> dict[str, str]:
    stub = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
    imports = (line for line in stub.body if isinstance(line, ast.ImportFrom))
    return {own.asname or own.name: f"{line.module}:{own.name}" for line in imports for own in line.names}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name not in _homes():
        raise AttributeError(f"module 'malfit' has no attribute {name!r}")
    if problem := hidden_package():
        raise ImportError(problem)
    return globals().setdefault(name, pkgutil.resolve_name(_homes()[name]))


def __dir__() -> list[str]:
    return sorted(_homes())
