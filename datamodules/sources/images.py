"""A folder of images, with one subfolder for each class."""

import io
from collections.abc import Sequence
from functools import partial

import numpy as np
from PIL import Image, ImageOps

from datamodules import raw
from datamodules.errors import check_choice, check_whole
from datamodules.features.inputs import Status, Unusable
from datamodules.features.raw_files import read_raw
from datamodules.samples import FeatureSpace, Samples
from datamodules.sources.executables.folders import LabelledFolder
from datamodules.stored_rows import StoredRows

_FORMATS = ["BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP"]  # Not EPS, for which Pillow runs a program.


def read(
    path: str | None,
    labels: str | None,
    label: str | None,
    id: str | None,
    features: str,
    side: int,
    released: bool = False,
) -> Samples:
    """Each image is stretched to `side` x `side`. `features` is rgb or grey."""
    check_choice("data.features", features, [raw.RGB, raw.GREY])
    check_whole("data.side", side, 1, 2048)
    folder = LabelledFolder(path, labels, label, id, released)
    pixels, hashes, statuses = read_pixels(folder.files, features, side)
    return folder.samples(FeatureSpace(features), StoredRows.joining([pixels]), hashes, statuses)


def read_pixels(files: Sequence[str], features: str, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`read_raw` for images."""
    return read_raw(files, side * side * (3 if features == raw.RGB else 1), partial(_decode, features, side))


def _decode(features: str, side: int, content: bytes) -> bytes:
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            image.draft(None, (side, side))
            upright = ImageOps.exif_transpose(image).convert("RGB" if features == raw.RGB else "L")
            return upright.resize((side, side)).tobytes()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise Unusable(Status.NOT_AN_IMAGE) from None
