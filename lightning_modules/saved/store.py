"""The `model/` folder: all that prediction needs, as JSON and safetensors."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from datamodules.errors import InputError, check_format
from datamodules.files import DRAFT, atomic
from datamodules.samples import FeatureSpace
from datamodules.transforms.scaling import Scaler
from lightning_modules.saved import upgrade
from lightning_modules.saved.fit_result import FitResult
from lightning_modules.saved.model import Model
from lightning_modules.saved.packing import packed

if TYPE_CHECKING:
    from datamodules.transforms.sharing.transform import Transform

FORMAT_VERSION = 3
_FILES = {"model.json", "weights.safetensors", "scaling.safetensors"}


def save_model(folder: Path, result: FitResult, scaler: Scaler, classes: np.ndarray, features: FeatureSpace) -> None:
    """Write the folder atomically. It must be new, empty, or hold a model and nothing else."""
    folder = folder.expanduser().resolve()
    if folder.exists() and not _is_replaceable(folder):
        raise InputError(f"{folder} exists, and holds something other than a malfit model. Name a new folder.")
    description = {
        "format_version": FORMAT_VERSION,
        "kind": result.kind,
        "spec": result.spec,
        "adapted": result.adapted,
        "classes": classes.tolist(),
        "features": asdict(features),
    }
    with atomic(folder) as draft:
        draft.mkdir()
        (draft / "model.json").write_text(json.dumps(description, indent=1), encoding="utf-8")
        (draft / "weights.safetensors").write_bytes(packed(result.arrays))
        (draft / "scaling.safetensors").write_bytes(packed(asdict(scaler)))


def _is_replaceable(folder: Path) -> bool:
    try:
        names = {file.name for file in folder.iterdir() if not file.name.startswith(DRAFT)}
        return not names or (names <= _FILES and "format_version" in json.loads((folder / "model.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return False


def load_model(folder: str | Path, key: str | Path | None = None, backbone: Any = None) -> Model:
    """Open a run's folder, its `model/`, or the model in use in a state folder. No code in it is run.

    `key` is the key file of a model that was trained on transformed features, and `backbone` the class of a
    network that is your own.
    """
    folder = Path(folder).expanduser()
    if (folder / "model" / "model.json").is_file():
        folder = folder / "model"
    if (folder / "fold0" / "model").is_dir():
        raise InputError(f"{folder} has a model for each fold. Name one, such as {folder / 'fold0'}.")
    try:
        if (folder / "state.json").is_file():
            folder = folder / "models" / str(int(json.loads((folder / "state.json").read_bytes())["current"]))
        description = json.loads((folder / "model.json").read_bytes())
        check_format(description["format_version"], FORMAT_VERSION)
        arrays, scaling = load_file(folder / "weights.safetensors"), load_file(folder / "scaling.safetensors")
        upgrade.model(description, arrays, scaling)
        scaler, classes, adapted = Scaler(**scaling), np.array(description["classes"]), description["adapted"]
        kind, opinion = description["kind"], np.empty((0, len(classes)))
        result = FitResult(kind, description["spec"], arrays, opinion, adapted=adapted, backbone=backbone)
        if kind == "network":
            result.network(scaler.width)
        else:
            from lightning_modules.classical.predictors import check_arrays

            check_arrays(kind, arrays)
        space = FeatureSpace(**description["features"])
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{folder} cannot be opened as a malfit model: {error}") from error
    return Model(classes, space, scaler, result, _transform(space, key))


def _transform(space: FeatureSpace, key_file: str | Path | None) -> "Transform | None":
    if key_file is not None and not space.transform:
        raise InputError("This model was not trained on transformed features, so it takes no key.")
    if not space.transform or (key_file is None and "study_seed" not in space.transform):
        return None
    from datamodules.transforms.sharing.keys import Key
    from datamodules.transforms.sharing.transform import Transform

    key = Key.for_study(space.transform["study_seed"]) if key_file is None else Key.load("--key", key_file)
    return Transform.of(space, key, "the model")
