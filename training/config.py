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

Config = dict[str, Any]
Fields = TypeVar("Fields")


def resolve(cfg: DictConfig) -> Config:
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
    try:
        target = pkgutil.resolve_name(options["_target_"])
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{group}._target_={options['_target_']} cannot be imported: {error}") from error
    check_arguments(group, target, arguments)
    return partial(target, **arguments)


def filled(kind: type[Fields], options: Config) -> Fields:
    """A dataclass from the options that it has fields for."""
    return kind(**{field.name: options[field.name] for field in fields(cast(Any, kind))})


def digest(value: object) -> str:
    """A short, stable name for plain values."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def job_name(*, _root_: DictConfig) -> str:
    """The `${job_name:}` resolver: a folder name that is the same exactly when the resolved config is."""
    settings = resolve(_root_)
    readable = f"{settings['method']['name']}-{settings['data']['name']}-seed{settings['seed']}"
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', readable)}-{digest(settings)}"
