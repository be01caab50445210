"""What all matplotlib figures share."""

from pathlib import Path

from matplotlib.figure import Figure

from datamodules.files import atomic


def plain(text: object) -> str:
    """Text that matplotlib does not read as mathematics."""
    return str(text).replace("$", r"\$")


def save(path: Path, figure: Figure) -> None:
    with atomic(path) as draft:
        figure.savefig(draft, dpi=110, pil_kwargs={"compress_level": 1})
