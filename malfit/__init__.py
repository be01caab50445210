"""malfit's Python API. Each name is imported when it is first used, so that commands start quickly."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datamodules.errors import InputError
    from datamodules.features.vectorize import vectorize_files as vectorize
    from lightning_modules.model import Model
    from lightning_modules.saved_model import load_model as load
    from malfit.extracting import extract
    from malfit.predicting import predict

__all__ = ["InputError", "Model", "extract", "load", "predict", "vectorize"]
_HOMES = {
    "InputError": "datamodules.errors:InputError",
    "Model": "lightning_modules.saved_model:Model",
    "extract": "malfit.extracting:extract",
    "load": "lightning_modules.saved_model:load_model",
    "predict": "malfit.predicting:predict",
    "vectorize": "datamodules.features.vectorize:vectorize_files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'malfit' has no attribute {name!r}")
    return pkgutil.resolve_name(_HOMES[name])


def __dir__() -> list[str]:
    return __all__
