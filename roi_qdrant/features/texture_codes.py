"""Texture bins for histograms. Each ignores differences as small as compression noise."""

import cv2
import numpy as np

from roi_qdrant.features.cells import Codes
from roi_qdrant.models import Array

_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
_ORIENTATIONS = 8
_LEAST_GRADIENT = 24  # in Sobel's units: a step of 6 grey levels
_PAIR_DISTANCE = 2


def binary_patterns(plane: Array, margin: int, radius: int = 1) -> Codes:
    """Which of 8 neighbours are darker by more than `margin`: half a ternary pattern (Tan and Triggs 2010)."""
    level, codes = cv2.subtract(plane, (margin, 0, 0, 0)), np.zeros_like(plane)
    for neighbours in _shifted(plane, radius, _RING):
        codes += codes
        codes += (neighbours < level).view(np.uint8)
    return Codes(codes, 256)


def edge_pairs(grey: Array) -> list[Codes]:
    """The edge orientation at a pixel with that at a neighbour, across and down: lines, curves and corners."""
    strength, angle = cv2.cartToPolar(*(slope.astype(np.float32) for slope in cv2.spatialGradient(grey)))
    edges = cv2.convertScaleAbs(angle, alpha=_ORIENTATIONS / np.pi) & (_ORIENTATIONS - 1)
    edges += 1
    edges *= strength > _LEAST_GRADIENT
    first = edges * (_ORIENTATIONS + 1)
    seconds = _shifted(edges, _PAIR_DISTANCE, ((0, 1), (1, 0)))
    return [Codes(first + second, (_ORIENTATIONS + 1) ** 2) for second in seconds]


def _shifted(plane: Array, distance: int, directions: tuple[tuple[int, int], ...]) -> list[Array]:
    rows, columns = plane.shape
    padded = cv2.copyMakeBorder(plane, distance, distance, distance, distance, cv2.BORDER_REPLICATE)
    corners = ((distance * (1 + down), distance * (1 + across)) for down, across in directions)
    return [padded[top : top + rows, left : left + columns] for top, left in corners]
