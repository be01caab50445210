"""What a shared set says about itself, as JSON under the key `sharing`."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from datamodules.errors import InputError, check_format
from datamodules.io.archives import read_arrays
from datamodules.samples import FeatureSpace

FORMAT_VERSION = 2
# These settings are stored only where they are on and apply, so that equal rows have equal descriptions in any version.
SINCE_VERSION_2 = ("blank_all_text", "hide_length")


def description(space: FeatureSpace, has_families: bool) -> np.ndarray:
    """With the lowest version that fits. A reader of version 1 would lose the families when it appends."""
    assert space.transform is not None
    is_new = has_families or space.strays or space.transform["settings"].keys() & SINCE_VERSION_2
    stored = {name: value for name, value in asdict(space).items() if is_new or name != "strays"}
    return np.array(json.dumps({"format_version": 2 if is_new else 1, "space": stored}))


def shared_space(file: Path) -> FeatureSpace | None:
    """It has the transform's settings and the key's fingerprint. None if the archive is no shared set."""
    if not (arrays := read_arrays(file, [], optional=["sharing"])):
        return None
    try:
        content = json.loads(str(arrays["sharing"]))
        check_format(content["format_version"], FORMAT_VERSION)
        return FeatureSpace(**content["space"])
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{file} cannot be opened as a shared set: {error}") from error
