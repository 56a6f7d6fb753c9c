"""The connected hot areas of a map."""

import cv2
import numpy as np

from roi_qdrant.models import Array


def hot_areas(heat: Array, level: float) -> tuple[Array, Array]:
    """A label for each cell, and each label's mass above `level`. Label 0, with no mass, is all the rest.

    `level` runs from the map's minimum, 0, to its maximum, 1. A flat map is hot all over.
    """
    excess = stretch(heat) - level
    areas: Array = cv2.connectedComponents((excess > 0).view(np.uint8), connectivity=4)[1]
    return areas, np.bincount(areas.ravel(), np.maximum(excess, 0).ravel())


def hot_spots(heat: Array, level: float, company: float) -> Array:
    """(N, 4) corners of the areas that weigh at least `company` times the heaviest, from that one down."""
    areas, masses = hot_areas(heat, level)
    order = np.argsort(-masses, kind="stable")
    return np.array([mask_corners(areas == area) for area in order if masses[area] >= company * masses.max()])


def mask_corners(mask: Array) -> Array:
    """(left, top, right, bottom) in [0, 1] around the true cells of a 2-D boolean mask."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.array([x, y, x + width, y + height]) / (mask.shape[::-1] * 2)


def stretch(values: Array) -> Array:
    low, span = values.min(), np.ptp(values)
    return (values - low) / span if span > 1e-6 else np.ones_like(values)
