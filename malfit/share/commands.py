"""What `malfit share keygen`, `apply` and `audit` do."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock
from hydra import compose, initialize_config_module
from hydra.errors import HydraException

from datamodules.errors import InputError
from datamodules.files import write_text
from datamodules.samples import FeatureSpace, Samples
from datamodules.sharing.description import Description
from datamodules.sharing.keys import Key
from datamodules.sharing.shared_set import write_set
from datamodules.sharing.transform import Renamer, Settings, Transform, renamer
from datamodules.sources import npz
from datamodules.sources.table import Layout
from malfit.source import Source
from training.config import filled, resolve

log = logging.getLogger(__name__)


def apply(source: Source, key_file: Path, out: Path, name: str | None, changes: Sequence[str], append: bool) -> str:
    """Write a shared set, or add to one. Returns a line for the user."""
    key = Key.load("--key", key_file)
    if out.suffix.lower() != ".npz" or out.resolve() in (source.input.resolve(), key_file.resolve()):
        raise InputError(f"{out} must be an .npz file, and none of the inputs.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(out.with_name(f".{out.name}.lock")):
        if (before := Description.read(out) if out.exists() else None) is None and out.exists():
            raise InputError(f"{out} exists, and is no shared set. Use another name.")
        old = npz.read(str(out), unlabelled=True) if before else None
        if append:
            if not before or name or changes:
                raise InputError(f"--append needs {out} to be a shared set, and takes the transform from it.")
            transform = Transform.of(before.space, key, str(out))
            samples = _matching(source, transform, before.space, out)
            added = write_set(out, samples, transform, old, append)
            return f"Added {added} rows to {out}. It had the other {len(samples.labels) - added} already."
        samples, transform = _prepare(source, key, name, changes)
        if transform.settings.numbers == "none":
            log.warning("With this transform the set holds features as they are.")
        count = write_set(out, samples, transform, old, append)
    return f"Wrote {count} rows to {out}, under key {key.fingerprint}. Run `malfit share audit` before you publish it."


def audit(source: Source, key_file: Path, out: Path | None, name: str | None, changes: Sequence[str]) -> str:
    """Measure what the set that `apply` would write gives away. Returns the report."""
    from malfit.share.audit import findings

    if out and (out.suffix.lower() != ".json" or out.resolve() == key_file.resolve()):
        raise InputError(f"{out} must be a .json file, and not the key.")
    samples, transform = _prepare(source, Key.load("--key", key_file), name, changes)
    found = findings(_rows(source, None) if transform.settings.names else samples, samples, transform)
    if out:
        write_text(out, json.dumps({finding.key: finding.value for finding in found}, indent=1) + "\n")
    return "\n".join(f"{finding.value:7.1%}  {finding.text}" for finding in found)


def preset(name: str | None, changes: Sequence[str] = ()) -> Settings:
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
    settings = preset(name, changes)
    samples = _rows(source, renamer(settings, key))
    if not len(samples.labels):
        raise InputError(f"{source.input} has no rows to share.")
    return samples, Transform(settings, key, samples.space.name, samples.features.shape[1])


def _rows(source: Source, rename: Renamer | None, like: Layout | None = None) -> Samples:
    """All rows, with any split of their own undone. A file is named by its content, and not by its path."""
    samples = source.read(rename, like).whole()
    return replace(samples, ids=np.full(len(samples.ids), "file")) if source.input.is_dir() else samples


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
