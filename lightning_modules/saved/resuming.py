"""What a checkpoint must share with the run that resumes it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from datamodules.errors import InputError, check_format


def check_same_run(file: Path, saved: Mapping[str, Any], identity: Mapping[str, Any], newest_format: int) -> None:
    """`saved` has the checkpoint's `format_version` and `identity`. A key that only one side has is not compared."""
    try:
        check_format(saved["format_version"], newest_format)
    except ValueError as error:
        raise InputError(f"ckpt_path: {file} cannot be opened: {error}.") from error
    if changed := [(key, old) for key, old in saved["identity"].items() if identity.get(key, old) != old]:
        differences = "; ".join(f"{key} was {old} and is now {identity[key]}" for key, old in changed[:4])
        raise InputError(f"ckpt_path: {file} is from another run: {differences}. Repeat that run's arguments.")
