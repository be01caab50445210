"""Any file's bytes, and an image's pixels, as rows of raw input."""

import io
from collections.abc import Iterable

import numpy as np

from datamodules import raw
from datamodules.features.extractor import Extractor
from datamodules.features.inputs import Status, Unusable
from datamodules.features.pe.extractors import is_disarmed

_FORMATS = ["BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP"]  # Not EPS, for which Pillow runs a program.


class RawBytes(Extractor):
    """The first `width` bytes."""

    name, parses = raw.BYTES, False

    def __init__(self, width: int) -> None:
        self.width = width

    def screen(self, content: bytes) -> Status:
        return Status.DISARMED if is_disarmed(content) else Status.OK if content else Status.EMPTY

    def scan(self, content: bytes) -> bytes:
        return content[: self.width]

    def vectorize(self, records: Iterable[bytes]) -> np.ndarray:
        return raw.raw_matrix(records, self.width)


class Pixels(RawBytes):
    """An image, stretched to `side` x `side`. `name` is rgb or grey."""

    def __init__(self, name: str, side: int) -> None:
        self.name, self.side, self.width = name, side, side * side * (3 if name == raw.RGB else 1)

    def scan(self, content: bytes) -> bytes:
        from PIL import Image, ImageOps

        try:
            with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
                image.draft(None, (self.side, self.side))
                upright = ImageOps.exif_transpose(image).convert("RGB" if self.name == raw.RGB else "L")
                return upright.resize((self.side, self.side)).tobytes()
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            raise Unusable(Status.NOT_AN_IMAGE) from None
