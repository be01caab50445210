"""A folder of images, with one subfolder for each class."""

from datamodules import raw
from datamodules.errors import check_choice, check_whole
from datamodules.features.raw_files import Pixels
from datamodules.samples import Samples
from datamodules.sources.executables.folders import LabelledFolder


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
    return LabelledFolder(path, labels, label, id, released).read(Pixels(features, side))[0]
