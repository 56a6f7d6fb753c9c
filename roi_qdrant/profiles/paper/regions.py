"""Paper A's regions: rectangles round the busy parts of an image (Wang, Yang and Hu 2006, section 2)."""

import cv2
import numpy as np

from roi_qdrant.features.wavelet import block_variance
from roi_qdrant.models import Array

# In squared grey levels: above the rounding noise of a long filter, below the least that 8-bit pixels give.
_FLAT = 1e-3


def wavelet_rois(value: Array, wavelet: str = "haar", block: int = 4, min_area: float = 0.02) -> Array:
    """(R, 4) boxes x, y, width, height, largest first, in an (H, W) plane of 0 to 255. R may be 0."""
    interesting = two_means(block_variance(value, wavelet, block))
    boxes = connected_rectangles(interesting) * block
    areas = boxes[:, 2] * boxes[:, 3]
    order = np.lexsort((boxes[:, 0], boxes[:, 1], -areas))
    return boxes[order[areas[order] > min_area * value.size]]


def two_means(values: Array) -> Array:
    """True where a value falls in the higher of two clusters, started from the minimum and the maximum."""
    ordered = np.sort(values, axis=None).astype(np.float64)
    if ordered[-1] - ordered[0] < _FLAT:
        return np.zeros(values.shape, bool)
    # On sorted scalars a cluster is a prefix, so each round is one bisection.
    sums, count = ordered.cumsum(), len(ordered)
    low, high, seen = ordered[0], ordered[-1], set()
    while (split := int(ordered.searchsorted((low + high) / 2, side="right"))) not in seen:
        seen.add(split)
        low, high = sums[split - 1] / split, (sums[-1] - sums[split - 1]) / (count - split)
    return values > ordered[split - 1]


def connected_rectangles(mask: Array) -> Array:
    """(K, 4): the bounding rectangle of each 8-connected group of a boolean mask."""
    return cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=8)[2][1:, :4]
