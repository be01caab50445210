"""Figures of one run."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from datamodules.files import atomic
from datamodules.io.escaping import drawable
from datamodules.metrics.evaluation import Evaluation

_MOST_CLASSES = 40
_CELL, _LEFT, _TOP = 34, 220, 84
_WHITE, _BLUE = np.array([247, 251, 255]), np.array([8, 69, 148])


def plot_confusion(path: Path, title: str, evaluation: Evaluation) -> None:
    """Where each family's test rows went. With many families, those with the most test rows.

    It is drawn with Pillow: matplotlib's layout would be a third of a small job's cost in a sweep.
    """
    splits, rows = evaluation.splits, evaluation.by_class.rows
    shown = np.sort(np.argsort(-rows, kind="stable")[:_MOST_CLASSES])
    side = _CELL * len(shown)
    image = Image.new("RGB", (max(560, _LEFT + side + 20), _TOP + side + 20), "white")
    draw = ImageDraw.Draw(image)
    draw.font = ImageFont.load_default(14)
    draw.text((12, 10), title, "black")
    draw.text((12, 30), "% of each true family's test rows (line) by predicted family (column)", "dimgray")
    for line, true in enumerate(shown):
        middle = _CELL * line + _CELL // 2
        draw.text((_LEFT - 8, _TOP + middle), f"{drawable(splits.names[true])}  ({line + 1})", "black", anchor="rm")
        draw.text((_LEFT + middle, _TOP - 12), f"({line + 1})", "black", anchor="mm")
        counts = np.bincount(evaluation.predicted[splits.test.labels == true], minlength=len(rows))
        for column, share in enumerate(counts[shown] / max(1, rows[true])):
            x, y = _LEFT + _CELL * column, _TOP + _CELL * line
            draw.rectangle(
                (x, y, x + _CELL, y + _CELL), tuple((_WHITE + share * (_BLUE - _WHITE)).astype(int)), "white"
            )
            if share >= 0.005:
                ink = "white" if share > 0.5 else "black"
                draw.text((x + _CELL // 2, _TOP + middle), f"{100 * share:.0f}", ink, anchor="mm")
    with atomic(path) as draft:
        image.save(draft, compress_level=1)
