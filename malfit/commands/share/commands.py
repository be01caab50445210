"""What `malfit share keygen`, `apply` and `audit` do."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock
from hydra import compose, initialize_config_module
from hydra.errors import HydraException

from datamodules.errors import InputError
from datamodules.io.outputs import check_place
from datamodules.quality.advice import Advice
from datamodules.quality.leakage import check_leakage
from datamodules.raw import RAW
from datamodules.samples import FeatureSpace, Samples
from datamodules.sources.table import Layout
from datamodules.transforms.sharing.keys import Key
from datamodules.transforms.sharing.shared_set import existing_set, write_set
from datamodules.transforms.sharing.transform import Renamer, Settings, Transform, renamer
from datamodules.transforms.text_columns import one_hot
from malfit.commands.source import Source
from malfit.training.config.resolving import filled, resolve

log = logging.getLogger(__name__)


def apply(source: Source, key_file: Path, out: Path, name: str | None, changes: Sequence[str], append: bool) -> str:
    """Write a shared set, or add to one. Returns a line for the user."""
    key = Key.load("--key", key_file)
    if out.suffix.lower() != ".npz":
        raise InputError(f"{out} must be an .npz file.")
    check_place(out, [source.input, source.labels, key_file])
    out.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(out.with_name(f".{out.name}.lock")):
        old = existing_set(out)
        if append:
            if not old or name or changes:
                raise InputError(f"--append needs {out} to be a shared set, and takes the transform from it.")
            transform = Transform.of(old.space, key, str(out))
            samples = _matching(source, transform, old.space, out)
        else:
            samples, transform = _prepare(source, key, name, changes)
            if transform.settings.numbers == "none":
                log.warning("With this transform the set holds features as they are.")
        # After the transform nobody could find a leak. As in training, features of files' bytes are not checked.
        if not source.input.is_dir() and samples.space.name not in RAW:
            check_leakage(samples.space, samples.features, samples.labels, source.keep or (), Advice(options=True))
        count = write_set(out, samples, transform, old, append)
    if append:
        return f"Added {count} rows to {out}. It had the other {len(samples.labels) - count} already."
    return f"Wrote {count} rows to {out}, under key {key.fingerprint}. Run `malfit share audit` before you publish it."


def audit(source: Source, key_file: Path, out: Path | None, name: str | None, changes: Sequence[str]) -> str:
    """Measure what the set that `apply` would write gives away. Returns the report."""
    from malfit.commands.audit import saved_as_json
    from malfit.commands.share.audit import findings

    with saved_as_json(out, "a shared set's audit", [source.input, source.labels, key_file]) as report:
        samples, transform = _prepare(source, Key.load("--key", key_file), name, changes)
        measured = findings(_rows(source, None) if transform.settings.names else samples, samples, transform)
        report.update({finding.key: finding.value for finding in measured})
    return "\n".join(f"{finding.value:7.1%}  {finding.text}" for finding in measured)


def _preset(name: str | None, changes: Sequence[str]) -> Settings:
    """The settings of `transform=NAME`, with changes such as `window=8`."""
    overrides = [f"transform={name or 'default'}", *(f"transform.{c.removeprefix('transform.')}" for c in changes)]
    try:
        with initialize_config_module("conf", version_base="1.3"):
            config = resolve(compose("config", overrides))["transform"]
    except HydraException as error:
        raise InputError(str(error).split("Config search path")[0].strip()) from error
    if config.get("key_file") or config.get("test", "same") != "same":
        raise InputError("key_file and test are settings of training alone.")
    if config["name"] == "none":
        raise InputError("A shared set needs a transform.")
    return filled(Settings, config)


def _prepare(source: Source, key: Key, name: str | None, changes: Sequence[str]) -> tuple[Samples, Transform]:
    settings = _preset(name, changes)
    samples = _rows(source, renamer(settings, key))
    if not len(samples.labels):
        raise InputError(f"{source.input} has no rows to share.")
    return samples, Transform(settings, key, samples.space.name, samples.features.shape[1])


def _rows(source: Source, rename: Renamer | None, like: Layout | None = None) -> Samples:
    """All rows, with any split of their own undone, and with families only if they were asked for.

    A file is named by its content, and not by its path.
    """
    samples = one_hot(source.read(rename, like))[0].whole()
    samples = replace(samples, families=_families(source, samples) if source.families else None)
    return replace(samples, ids=np.full(len(samples.ids), "file")) if source.input.is_dir() else samples


def _families(source: Source, samples: Samples) -> np.ndarray:
    if source.input.is_dir() and source.labels:
        from datamodules.sources.executables import families_by_path

        family_of = families_by_path(str(source.input), source.labels, source.label, source.families, source.id)
        return np.array([family_of.get(path, "") for path in samples.ids.tolist()], str)
    if samples.families is None:
        raise InputError(
            f"{source.input} has no families. --families takes a column of a table or of --labels, an .npz's array "
            "`families`, or EMBER's avclass."
        )
    return samples.families


def _matching(source: Source, transform: Transform, wanted: FeatureSpace, out: Path) -> Samples:
    """The rows with the set's features. A table's columns are put in the set's order."""
    like = (wanted, transform.keyed_name) if wanted.columns else None
    samples = _rows(source, transform.renamer, like)
    if (samples.space.name, samples.features.shape[1]) != (wanted.name, transform.width):
        raise InputError(
            f"{out} was made from {transform.width} {wanted.name} features. The new rows have "
            f"{samples.features.shape[1]} {samples.space.name} features."
        )
    return samples
