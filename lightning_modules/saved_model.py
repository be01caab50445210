"""The `model/` folder: all that prediction needs, as JSON and safetensors."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from datamodules import raw
from datamodules.errors import InputError, check_format, check_number
from datamodules.files import atomic
from datamodules.samples import FeatureSpace, compact
from datamodules.scaling import Scaler
from datamodules.stored_rows import StoredRows

if TYPE_CHECKING:
    from datamodules.sharing.transform import Transform

FORMAT_VERSION = 2
_ROWS_AT_ONCE, _CELLS_AT_ONCE = 2048, 2**26


@dataclass(frozen=True)
class Learned:
    """What training leaves.

    Attributes:
        kind, spec: The sort of classifier, and the plain values that rebuild it around `arrays`.
        opinion: Training rows x classes. What the method believes of each row, in any positive scale.
        timing: `train_seconds`, unless the run was resumed; and for a network `epoch_seconds`.
        estimates_noise: Whether `opinion` is each row's probability of each true class.
        adapted: Whether a monthly method has changed the first model, which outdates what that calibrated.
    """

    kind: str
    spec: dict[str, Any]
    arrays: dict[str, np.ndarray]
    opinion: np.ndarray
    timing: dict[str, float]
    estimates_noise: bool = False
    adapted: bool = False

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
    arrays: Mapping[str, np.ndarray]
    transform: "Transform | None" = None
    flag_unknown: Callable[[np.ndarray, float], np.ndarray] | None = None

    def predict(self, features: ArrayLike, transformed: bool = False) -> np.ndarray:
        """The likeliest class of each row."""
        return self.classes[self.predict_proba(features, transformed).argmax(1)]

    def predict_proba(self, features: ArrayLike | StoredRows, transformed: bool = False) -> np.ndarray:
        """Rows x classes probabilities for rows x columns features, in the training data's column order.

        A model of transformed features transforms the rows with its key, unless they are `transformed` already.
        """
        parts = list(map(self.classifier, self.scaled(features, transformed)))
        return np.concatenate([np.empty((0, len(self.classes)), np.float32), *parts])

    def unknown(self, features: ArrayLike | StoredRows, rate: float, transformed: bool = False) -> np.ndarray:
        """Flag the rows that are unlike any trained on, and with them about `rate` of those of known families."""
        check_number("The rate of unknown families", rate, 0, 1)
        if self.flag_unknown is None:
            raise InputError(
                "Only a model of method=sift, outside an adapting monthly method, can tell an unknown family."
            )
        return np.concatenate(
            [np.empty(0, bool), *(self.flag_unknown(rows, rate) for rows in self.scaled(features, transformed))]
        )

    def scaled(self, features: ArrayLike | StoredRows, transformed: bool = False) -> Iterator[np.ndarray]:
        """The rows as the classifier takes them, a block at a time."""
        transform = None if transformed else self.needed_transform()
        if transform and transform.renamer:
            raise InputError(
                "This model's transform needs the names of imports: give records or files to malfit.predict."
            )
        rows = features if isinstance(features, StoredRows) else np.asarray(features)
        if rows.shape[1:] != (width := transform.width if transform else len(self.scaler.used),):
            raise InputError(
                f"This model takes rows of {width} {self.features.name} features, but the input has shape {rows.shape}."
            )
        if self.scaler.is_raw and rows.dtype != raw.CELL:
            raise InputError("This model takes files. Give them to malfit.predict.")
        if isinstance(rows, np.ndarray) and not self.scaler.is_raw:
            rows = compact(
                rows, "The input", None if self.features.transform else self.features.columns, self.features.gaps
            )
        step = min(_ROWS_AT_ONCE, 1 + _CELLS_AT_ONCE // width)
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            yield self.scaler(transform(block) if transform else block)

    def needed_transform(self) -> "Transform | None":
        """What must be done to new rows. It is an error if that takes a key which was not given."""
        if self.features.transform and not self.transform:
            raise InputError(
                f"This model was trained on transformed features, and needs the key {self.features.transform['key']} "
                "for new samples. Give it with --key FILE, or malfit.load(folder, key=FILE)."
            )
        return self.transform


def save_model(folder: Path, learned: Learned, scaler: Scaler, classes: np.ndarray, features: FeatureSpace) -> None:
    """Write the folder atomically."""
    description = {
        "format_version": FORMAT_VERSION,
        "kind": learned.kind,
        "spec": learned.spec,
        "adapted": learned.adapted,
        "classes": classes.tolist(),
        "features": asdict(features),
    }
    with atomic(folder) as draft:
        draft.mkdir()
        (draft / "model.json").write_text(json.dumps(description, indent=1), encoding="utf-8")
        (draft / "weights.safetensors").write_bytes(save(learned.arrays))
        (draft / "scaling.safetensors").write_bytes(save(asdict(scaler)))


def load_model(folder: str | Path, key: str | Path | None = None) -> Model:
    """Open a run's folder, its `model/`, or the model in use in a state folder. No code in it is run.

    `key` is the key file of a model that was trained on transformed features.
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
        # Version 1 has no `exact`, and its arrays were made without.
        scaler = Scaler(**{"exact": np.zeros(1, bool)} | load_file(folder / "scaling.safetensors"))
        classes = np.array(description["classes"])
        arrays = load_file(folder / "weights.safetensors")
        classifier = _restore(description["kind"], description["spec"], arrays, scaler.width, len(classes))
        is_calibrated = "ridge" in description["spec"] and not description.get("adapted")
        flag_unknown = getattr(classifier, "unknown", None) if is_calibrated else None
        space = FeatureSpace(**description["features"])
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{folder} cannot be opened as a malfit model: {error}") from error
    return Model(classes, space, scaler, classifier, arrays, _transform(space, key), flag_unknown)


def _transform(space: FeatureSpace, key_file: str | Path | None) -> "Transform | None":
    if key_file is not None and not space.transform:
        raise InputError("This model was not trained on transformed features, so it takes no key.")
    if not space.transform or (key_file is None and "study_seed" not in space.transform):
        return None
    from datamodules.sharing.keys import Key
    from datamodules.sharing.transform import Transform

    key = Key.for_study(space.transform["study_seed"]) if key_file is None else Key.load("--key", key_file)
    return Transform.of(space, key, "the model")


def _restore(
    kind: str, spec: Mapping[str, Any], arrays: Mapping[str, np.ndarray], width: int, classes: int
) -> Callable[[np.ndarray], np.ndarray]:
    if kind == "network":
        from lightning_modules.backbones.classifier import NetworkClassifier

        return NetworkClassifier.restore(spec, arrays, width, classes)
    from lightning_modules.classical.predictors import restore

    return restore(kind, arrays, classes)
