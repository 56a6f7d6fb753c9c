"""Precision against recall, one line for each profile."""

from collections.abc import Mapping
from itertools import cycle

from PIL import Image

from roi_qdrant.drawing.canvas import INK, MUTED, RULE, Canvas, font
from roi_qdrant.evaluation.measures import RECALL_LEVELS
from roi_qdrant.models import Array

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLORS = [(0, 114, 178), (213, 94, 0), (0, 158, 115), (204, 121, 167), (230, 159, 0), (86, 180, 233), INK]
# Drawn at twice the final size, because Pillow's lines are not smoothed.
_LEFT, _TOP, _WIDTH, _HEIGHT, _LEGEND_ROW = 130, 110, 1200, 760, 46


def draw_curves(curves: Mapping[str, Array], title: str) -> Image.Image:
    """`curves` holds, by name, the precision at each of RECALL_LEVELS."""
    bottom, right = _TOP + _HEIGHT, _LEFT + _WIDTH
    canvas = Canvas(right + 70, bottom + 130 + _LEGEND_ROW * len(curves))
    canvas.write(title, _LEFT, 36, _WIDTH, size=32)

    def point(recall: float, precision: float) -> tuple[float, float]:
        return _LEFT + recall * _WIDTH, bottom - precision * _HEIGHT

    for percent in range(0, 101, 20):
        x, y = point(percent / 100, percent / 100)
        canvas.draw.line((x, _TOP, x, bottom), RULE, 2)
        canvas.draw.line((_LEFT, y, right, y), RULE, 2)
        canvas.draw.text((x, bottom + 14), str(percent), MUTED, font(24), anchor="mt")
        canvas.draw.text((_LEFT - 14, y), str(percent), MUTED, font(24), anchor="rm")
    canvas.draw.text((_LEFT + _WIDTH / 2, bottom + 56), "Recall, %", INK, font(26), anchor="mt")
    upright = Canvas(_HEIGHT, 40)
    upright.draw.text((_HEIGHT / 2, 20), "Precision, %", INK, font(26), anchor="mm")
    canvas.image.paste(upright.image.rotate(90, expand=True), (20, _TOP))

    for row, ((name, curve), color) in enumerate(zip(curves.items(), cycle(_COLORS))):
        canvas.draw.line(list(map(point, RECALL_LEVELS, curve, strict=True)), color, 6, joint="curve")
        y = bottom + 110 + row * _LEGEND_ROW
        canvas.draw.line((_LEFT, y + 16, _LEFT + 56, y + 16), color, 6)
        canvas.write(name, _LEFT + 72, y, _WIDTH - 72, size=26)
    return canvas.image.reduce(2)
