"""malfit's Python API: `malfit.load(model_dir).predict(features)`."""

from datamodules.errors import InputError
from lightning_modules.saved_model import Model
from lightning_modules.saved_model import load_model as load

__all__ = ["InputError", "Model", "load"]
