"""Settings that declare their own limits: `kept_share: Share = 0.15` is checked by `check_fields`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, dataclass_transform, get_args, get_origin

from datamodules.errors import InputError, check_choice, check_number, check_whole


@dataclass(frozen=True)
class Range:
    """Both ends are allowed. `why_not_high` excludes the upper one, and ends the message."""

    low: float
    high: float = math.inf
    why_not_high: str = ""


Share = Annotated[float, Range(0, 1)]
NonNegative = Annotated[float, Range(0)]
Whole = Annotated[int, Range(0)]
Count = Annotated[int, Range(1)]
Class = TypeVar("Class")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def configurable(cls: type[Class]) -> type[Class]:
    """Make a class's annotated attributes its keyword arguments. It is a dataclass that is compared by identity."""
    return dataclass(kw_only=True, eq=False, repr=False)(cls)


def check_fields(settings: Any, group: str) -> None:
    """Refuse a dataclass's value that its annotation does not allow. Messages call it `GROUP.FIELD`."""
    for own in fields(settings):
        if own.init:
            check_value(f"{group}.{own.name}", getattr(settings, own.name), own.type)


def check_value(key: str, value: object, kind: Any) -> None:
    """`kind` is a number with a `Range`, `bool`, a `Literal`, or a `Sequence` of one, with or without None."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType) and len(arguments) == 2 and arguments[1] is NoneType:
        if value is not None:
            check_value(key, value, arguments[0])
    elif origin is Annotated:
        number, limits = arguments
        (check_whole if number is int else check_number)(key, value, limits.low, limits.high)
        if limits.why_not_high and value == limits.high:
            raise InputError(f"{key} must be under {limits.high:g}. {limits.why_not_high}")
    elif kind is bool or origin is Literal:
        check_choice(key, value, arguments or [True, False])
    elif origin is Sequence and get_origin(arguments[0]) is Annotated:
        if not isinstance(value, Sequence):
            raise InputError(f"{key}={value} must be a list, such as '{key}=[30,60]'.")
        for item in value:
            check_value(key, item, arguments[0])


def as_list(names: object) -> list[str]:
    """A setting that names columns or files: one, or a list."""
    return list(map(str, names if isinstance(names, list | tuple) else [] if names is None else [names]))
