"""Hydra lets `+KEY=VALUE` add any key. One that nothing reads is refused here."""

import difflib
import inspect
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from datamodules.errors import InputError
from datamodules.io.flatten import flatten


def check_keys(unresolved: dict[str, Any]) -> None:
    """Allow the keys that malfit reads, and those that an interpolation names. A `_target_` checks its own."""
    values = " ".join(str(value) for _, value in flatten(unresolved))
    named = set(re.findall(r"\$\{(?:oc\.select:)?([\w.]+)", values))
    problems = []
    for prefix, found, known in _groups(unresolved):
        for key in (key for key in found if key not in known):
            if not any(f"{name}.".startswith(f"{prefix}{key}.") or name.lstrip(".") == key for name in named):
                close = [own for own in known if own.startswith(key)] or difflib.get_close_matches(key, known, 1)
                hint = f" (did you mean {' or '.join(prefix + own for own in close)}?)" * bool(close)
                problems.append(f"{prefix}{key}{hint}")
    if problems:
        raise InputError(
            f"Nothing in this run reads the key {', nor '.join(problems)}. `--cfg job` lists those it has."
        )


def _groups(settings: dict[str, Any]) -> Iterator[tuple[str, Iterable[str], list[str]]]:
    """Each group's prefix, its keys, and those that are read."""
    top, callbacks = _declared("config"), _declared("callbacks/default")
    yield "", settings, [*top, "data", "backbone", "learner", "method", "trainer", "transform", "callbacks", "logger"]
    yield "data.", settings["data"], [*_declared("data/shared/given"), *_declared("data/shared/own"), "name", "reader"]
    yield "recipe.", settings["recipe"], list(top["recipe"])
    yield "transform.", settings["transform"], list(_declared("transform/default"))
    classes = [name for name, own in settings["callbacks"].items() if isinstance(own, dict) and "_target_" in own]
    yield "callbacks.", settings["callbacks"], [*callbacks, *classes]
    for name in ("checkpoint", "curves", "best"):
        yield f"callbacks.{name}.", settings["callbacks"].get(name) or (), list(callbacks[name])
    if settings["trainer"].keys() - _declared("trainer/default").keys():
        from pytorch_lightning import Trainer

        yield "trainer.", settings["trainer"], list(inspect.signature(Trainer).parameters)


@cache
def _declared(name: str) -> dict[str, Any]:
    return dict(yaml.safe_load((files("conf") / f"{name}.yaml").read_bytes()))
