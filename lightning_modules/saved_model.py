"""The `model/` folder: all that prediction needs, as JSON and safetensors."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from datamodules.errors import InputError
from datamodules.files import atomic
from datamodules.samples import FeatureSpace, compact
from datamodules.scaling import Scaler
from datamodules.stored_rows import StoredRows

FORMAT_VERSION = 1
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Learned:
    """What training leaves.

    Attributes:
        kind, spec: The sort of classifier, and the plain values that rebuild it around `arrays`.
        opinion: Training rows x classes. What the method believes of each row, in any positive scale.
        timing: `train_seconds`, unless the run was resumed; and for a network `epoch_seconds`.
    """

    kind: str
    spec: dict[str, Any]
    arrays: dict[str, np.ndarray]
    opinion: np.ndarray
    timing: dict[str, float]

    def check_finite(self) -> None:
        if not all(np.isfinite(array).all() for array in self.arrays.values()):
            raise InputError("Training diverged: the weights are not finite. Lower the learning rate.")


@dataclass(frozen=True)
class Model:
    """A trained classifier that takes raw, unscaled features.

    Attributes:
        classes: Class names, in the order of `predict_proba`'s columns.
        features: The name of the feature set that it was trained on, and its columns if they had names.
    """

    classes: np.ndarray
    features: FeatureSpace
    scaler: Scaler
    classifier: Callable[[np.ndarray], np.ndarray]

    def predict(self, features: ArrayLike) -> np.ndarray:
        """The likeliest class of each row."""
        return self.classes[self.predict_proba(features).argmax(1)]

    def predict_proba(self, features: ArrayLike | StoredRows) -> np.ndarray:
        """Rows x classes probabilities for rows x columns features, in the training data's column order."""
        rows = features if isinstance(features, StoredRows) else np.asarray(features)
        if len(rows.shape) != 2 or rows.shape[1] != len(self.scaler.used):
            raise InputError(
                f"This model takes rows of {len(self.scaler.used)} {self.features.name} features, "
                f"but the input has shape {rows.shape}."
            )
        if not isinstance(rows, StoredRows):
            rows = compact(rows, "The input", self.features.columns, self.features.gaps)
        chances = np.empty((len(rows), len(self.classes)), np.float32)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            chances[block] = self.classifier(self.scaler(rows[block]))
        return chances


def save_model(folder: Path, learned: Learned, scaler: Scaler, classes: np.ndarray, features: FeatureSpace) -> None:
    """Write the folder atomically."""
    description = {
        "format_version": FORMAT_VERSION,
        "kind": learned.kind,
        "spec": learned.spec,
        "classes": classes.tolist(),
        "features": asdict(features),
    }
    with atomic(folder) as draft:
        draft.mkdir()
        (draft / "model.json").write_text(json.dumps(description, indent=1), encoding="utf-8")
        (draft / "weights.safetensors").write_bytes(save(learned.arrays))
        (draft / "scaling.safetensors").write_bytes(save(asdict(scaler)))


def load_model(folder: str | Path) -> Model:
    """Open a run's `model/` folder, or the run folder that holds it. No code in it is run."""
    folder = Path(folder).expanduser()
    if (folder / "model" / "model.json").is_file():
        folder = folder / "model"
    try:
        description = json.loads((folder / "model.json").read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise ValueError(f"its format, version {description['format_version']}, needs a newer malfit")
        scaler = Scaler(**load_file(folder / "scaling.safetensors"))
        classes = np.array(description["classes"])
        arrays = load_file(folder / "weights.safetensors")
        classifier = _restore(description["kind"], description["spec"], arrays, len(scaler.shift), len(classes))
        return Model(classes, FeatureSpace(**description["features"]), scaler, classifier)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{folder} cannot be opened as a malfit model: {error}") from error


def _restore(
    kind: str, spec: Mapping[str, Any], arrays: Mapping[str, np.ndarray], width: int, classes: int
) -> Callable[[np.ndarray], np.ndarray]:
    if kind == "network":
        from lightning_modules.backbones.classifier import NetworkClassifier

        return NetworkClassifier.restore(spec, arrays, width, classes)
    from lightning_modules.classical.predictors import restore

    return restore(kind, arrays, classes)
