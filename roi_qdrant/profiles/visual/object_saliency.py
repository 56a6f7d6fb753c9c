"""Where a picture's main object is: what differs from the border, and is cut off from it.

Intensity, opponent colour and wavelet block variance count alike, which joins the two papers.
"""

import cv2
import numpy as np

from roi_qdrant.models import Array

_SIDE, _BORDER = 32, 3
_BUSYNESS_GAIN = 16  # brings the logarithm of the wavelet deviation to the range of the colours
_BORDER_NOISE = 10 * np.eye(4, dtype=np.float32)
_CHANNEL_WEIGHTS = np.tile(np.array([0.6, 1, 1, 0.5], np.float32), 2)
_FLOOD_STEPS = 16
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_PROFILE = np.exp(-(np.linspace(-0.5, 0.5, _SIDE, dtype=np.float32) ** 2) / (2 * 0.5**2))
_CENTRE_PRIOR = np.outer(_PROFILE, _PROFILE)
_THRESHOLD = 0.7  # of Otsu's, which keeps only an object's most striking part
_LEAST_MASS = 0.3  # of the heaviest blob's


def object_saliency(opponent: Array, variance: Array) -> Array:
    """A square map in [0, 1], from YCrCb pixels and `block_variance`, each at any resolution."""
    colors, busyness = (
        cv2.resize(plane, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        for plane in (opponent, np.sqrt(variance))
    )
    busyness = cv2.convertScaleAbs(np.log1p(cv2.blur(busyness, (3, 3))), alpha=_BUSYNESS_GAIN)
    cells = cv2.merge([colors, busyness])
    saliency = np.sqrt(border_contrast(cells) * enclosure(cells)) * _CENTRE_PRIOR
    return saliency / max(saliency.max(), 1e-6)


def border_contrast(cells: Array) -> Array:
    """Mahalanobis distance from each border strip, less the largest: the object may touch one border.

    After Zhang, Sclaroff, Lin, Shen, Price and Mech (2015).
    """
    planes = np.ascontiguousarray(cells.transpose(2, 0, 1), np.float32)
    turned = planes.transpose(0, 2, 1)
    strips = np.reshape(
        [side[:, part] for side in (planes, turned) for part in (np.s_[:_BORDER], np.s_[-_BORDER:])],
        (4, 4, -1),
    )
    means = strips.mean(axis=2, keepdims=True)
    strips -= means
    precisions = np.linalg.inv(strips @ strips.transpose(0, 2, 1) / strips.shape[2] + _BORDER_NOISE)
    offsets = planes.reshape(4, -1) - means
    distances = np.sqrt(np.abs((precisions @ offsets * offsets).sum(axis=1)))
    distances /= distances.max(axis=1, keepdims=True) + 1e-6
    total = distances.sum(axis=0) - distances.max(axis=0)
    return (total - total.min()).reshape(_SIDE, _SIDE)


def enclosure(cells: Array) -> Array:
    """How far each cell stands above or below all that a flood from the border can reach."""
    reliefs = cv2.merge([cells, ~cells])
    flood = reliefs.copy()
    flood[1:-1, 1:-1] = 0
    for _ in range(_FLOOD_STEPS):
        flood = cv2.min(cv2.dilate(flood, _CROSS), reliefs)
    return ((reliefs - flood).reshape(-1, 8) @ _CHANNEL_WEIGHTS).reshape(_SIDE, _SIDE)


def main_object(saliency: Array) -> Array:
    """Left, top, right and bottom in [0, 1] around the heaviest blobs; the whole picture if there is none."""
    levels = cv2.convertScaleAbs(saliency, alpha=255)
    mask = levels > _THRESHOLD * cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0]
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    if count < 2:
        return np.array([0.0, 0, 1, 1])
    masses = np.bincount(np.asarray(labels, np.int32).ravel(), saliency.ravel())[1:]
    kept = stats[1:][masses >= _LEAST_MASS * masses.max()]
    return np.concatenate([kept[:, :2].min(axis=0), (kept[:, :2] + kept[:, 2:4]).max(axis=0)]) / _SIDE
