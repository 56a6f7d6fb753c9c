"""Pictures for people: what was found in an image, and what a search returned."""

from roi_qdrant.drawing.inspection import draw_inspection
from roi_qdrant.drawing.sheet import Cell, draw_sheet

__all__ = ["Cell", "draw_inspection", "draw_sheet"]
