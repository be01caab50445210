"""A job's config as plain values, and the name that follows from it."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from datamodules.errors import InputError, check_arguments
from datamodules.io.flatten import flatten
from datamodules.runtime.importing import imported
from lightning_modules.drift.static import Static
from malfit.training.config.known_keys import check_keys

Config = dict[str, Any]
Fields = TypeVar("Fields")
_RECORDED = re.compile(r"data_file|data_checksum|working_dir|rows_checksums\..*|transform\.key")  # Beside the settings.
_GROWN = "data.", "transform.", "callbacks.", "logger.", "optimized_metric"  # Where malfit 0.2 had fewer keys.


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
            own.data.protocol = "months" if is_monthly(own.method) else "given"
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
    return imported(f"{group}._target_", options["_target_"])


def built(group: str, options: Config, without: str = "") -> Any:
    """The object that a config describes, with any that its values describe."""
    if not isinstance(options, dict) or "_target_" not in options:
        raise InputError(f"{group} must name a class, as in +{group}._target_=MODULE.CLASS.")
    target_of(group, options)
    try:
        return instantiate({key: value for key, value in options.items() if key != without}, _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__ or error
        raise InputError(str(cause) if isinstance(cause, InputError) else f"{group}: {cause}") from error


def custom_backbone(settings: Config) -> Any:
    """The user's own class, if the backbone is one."""
    return target_of("backbone", settings["backbone"]) if "_target_" in settings["backbone"] else None


def is_monthly(method: Any) -> bool:
    return isinstance(target := target_of("method", method), type) and issubclass(target, Static)


def loggers_of(settings: Config, folder: Path) -> list[Config]:
    """The config of each logger. `+trainer.logger` stands in the place of the group `logger`."""
    if (chosen := settings["trainer"].get("logger", True)) is True:
        chosen = settings["logger"]
    loggers = chosen if isinstance(chosen, list) else [chosen] if chosen else []
    return [
        own | {"save_dir": str(folder)} if isinstance(own, dict) and own.get("save_dir", "") is None else own
        for own in loggers
    ]


def filled(kind: type[Fields], options: Config) -> Fields:
    """A dataclass from the options that it has fields for."""
    return kind(**{field.name: options[field.name] for field in fields(cast(Any, kind)) if field.name in options})


def digest(value: object) -> str:
    """A short, stable name for plain values."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def comparable(config: Config) -> dict[str, Any]:
    """The settings that make a job what it is. Where malfit keeps a method's class is not among them."""
    settings = {key: value for key, value in flatten(config) if not _RECORDED.fullmatch(key)}
    moved = [
        key
        for key in ("method._target_", "learner._target_")
        if str(settings.get(key)).startswith("lightning_modules.")
    ]
    return {key: value for key, value in settings.items() if key not in moved}


def job_name(*, _root_: DictConfig) -> str:
    """The `${job_name:}` resolver: the folder of the sweep's job with these settings, or else a name made from them."""
    settings, sweep = _resolved(_root_), Path(_root_.hydra.sweep.dir)
    readable = f"{settings['method']['name']}-{settings['data']['name']}-seed{settings['seed']}"
    readable = re.sub(r"[^A-Za-z0-9_-]", "_", readable)
    name = f"{readable}-{digest(wanted := comparable(settings))}"
    typed = tuple(line.lstrip("+").partition("=")[0] for line in _root_.hydra.overrides.task)
    for record in () if (sweep / name).exists() else sorted(sweep.glob(f"{readable}-*/config.json")):
        with suppress(OSError, ValueError):
            stored = comparable(config := json.loads(record.read_bytes()))
            if "data_file" in config:  # It is of malfit 0.2, and stands for the defaults of the keys that came later.
                stored = {key: wanted[key] for key in wanted if key.startswith(_GROWN) and key not in typed} | stored
            if stored == wanted:
                return record.parent.name
    return name
