"""A job's config as plain values, and the name that follows from it."""

import hashlib
import json
import pkgutil
import re
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, TypeVar, cast

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from datamodules.errors import InputError, check_arguments
from training.known_keys import check_keys

Config = dict[str, Any]
Fields = TypeVar("Fields")
# These came after malfit 0.2. They count in a job's name only where they are typed, so older sweeps find their jobs.
_ADDED_KEYS = [
    *("data.keep_copies_together", "data.variant", "data.sheet", "data.header", "data.no_label", "data.stray_cells"),
    *("transform.blank_all_text", "transform.hide_length"),
]


def resolve(cfg: DictConfig) -> Config:
    """The settings as plain values. A key that nothing reads is refused."""
    settings, unresolved = _resolved(cfg), cast(Config, OmegaConf.to_container(cfg))
    check_keys({key: unresolved[key] for key in settings})
    return settings


def _resolved(cfg: DictConfig) -> Config:
    """Resolve interpolations and `data.protocol=auto`, and apply an experiment's `per_method` settings.

    Hydra sweeps one grid for all methods. `per_method.settings` gives each method its own list of
    values, of which a job takes number `per_method.point`, or the last.
    """
    own = OmegaConf.masked_copy(cfg, [str(key) for key in cfg if key not in ("hydra", "per_method")])
    try:
        own.data_dir = str(own.data_dir)  # Hydra reads a folder named 2024 as a number.
        if own.data.protocol == "auto":
            own.data.protocol = "months" if "relabel" in own.method else "given"
        if own.data.train_months == "auto" and own.data.protocol != "months":
            own.data.train_months = None
        if "per_method" in cfg:
            for key, values in cfg.per_method.settings.get(cfg.method.name, {}).items():
                own.method[key] = values[min(cfg.per_method.point, len(values) - 1)]
        return cast(Config, OmegaConf.to_container(own, resolve=True, throw_on_missing=True))
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def bound_target(group: str, options: Config) -> Callable[..., Any]:
    """A config's `_target_` with its other keys as arguments. Hydra's `instantiate` would wrap its errors."""
    arguments = {key: value for key, value in options.items() if key != "_target_"}
    check_arguments(group, target := target_of(group, options), arguments)
    return partial(target, **arguments)


def target_of(group: str, options: Config) -> Any:
    """The class or function that a config's `_target_` names."""
    try:
        return pkgutil.resolve_name(options["_target_"])
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{group}._target_={options['_target_']} cannot be imported: {error}") from error


def filled(kind: type[Fields], options: Config) -> Fields:
    """A dataclass from the options that it has fields for."""
    return kind(**{field.name: options[field.name] for field in fields(cast(Any, kind)) if field.name in options})


def digest(value: object) -> str:
    """A short, stable name for plain values."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def job_name(*, _root_: DictConfig) -> str:
    """The `${job_name:}` resolver: a folder name that follows from the resolved config."""
    settings = _resolved(_root_)
    typed = {line.lstrip("+").partition("=")[0] for line in _root_.hydra.overrides.task}
    for group, key in (name.split(".") for name in _ADDED_KEYS if name not in typed):
        for options in settings[group], settings[group].get("reader", {}):
            options.pop(key, None)
    readable = f"{settings['method']['name']}-{settings['data']['name']}-seed{settings['seed']}"
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', readable)}-{digest(settings)}"
