"""Importing a class or a function that the user names."""

import pkgutil
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from datamodules.errors import InputError


def imported(key: str, name: str) -> Any:
    """`name` is `module.Name`, from the setting `key`. Its module may be in the working folder.

    That folder may hold samples, so it joins the path only for a module that is nowhere else, and then comes last.
    """
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        top, here = str(name).partition(".")[0], str(Path.cwd())
        if getattr(error, "name", None) != top or here in sys.path or not PathFinder.find_spec(top, [here]):
            raise InputError(f"{key}={name} cannot be imported: {error}") from error
    sys.path.append(here)
    return imported(key, name)
