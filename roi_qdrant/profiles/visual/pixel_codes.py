"""What each pixel counts as in the histograms of colour and of texture."""

from itertools import pairwise

import cv2
import numpy as np

from roi_qdrant.features.codes import Codes, joint_codes, paired, steps
from roi_qdrant.models import Array

_INTENSITY_CONTRASTS = steps(-31, -11, -3, 4, 12, 32, zero=128)
_COLOR_CONTRASTS = steps(-6, -1, 2, 7, zero=128)
_SURROUND = (11, 11)
_TONES = steps(6, 12, 20, 32, 48, 64, 84, 104, 128, 152, 176, 200, 224, 240, 250)
_RANGES = steps(2, 5, 10, 20, 36, 60, 100)
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
_LEAST_GRADIENT = 48  # in Sobel's units: a step of 12 grey levels
_PAIR_DISTANCE = 3
_BLURS = (3, 9)
_BAND_STEPS = steps(-10, -3, 0, 4, 11, zero=128)


def contrast_codes(opponent: Array) -> Codes:
    """How a pixel differs from the square around it: 7 steps of intensity by 5 by 5 of opponent colour.

    These are the attention model's centre-surround differences, with their signs kept. `opponent` is YCrCb.
    """
    intensity, red, blue = cv2.split(cv2.addWeighted(opponent, 1, cv2.blur(opponent, _SURROUND), -1, 128))
    return joint_codes((intensity, _INTENSITY_CONTRASTS), (red, _COLOR_CONTRASTS), (blue, _COLOR_CONTRASTS))


def tone_codes(intensity: Array) -> Codes:
    """16 tones by 8 steps of the range among a pixel's neighbours: a plain black is not a busy shadow."""
    spread = cv2.morphologyEx(intensity, cv2.MORPH_GRADIENT, _NEIGHBOURS)
    return joint_codes((intensity, _TONES), (spread, _RANGES))


def binary_patterns(plane: Array, margin: int, radius: int = 1) -> Codes:
    """Which of 8 neighbours are darker by over `margin`: half a ternary pattern (Tan and Triggs 2010)."""
    centres, *ring = _shifted(plane, radius, ((0, 0), *_RING))
    level = np.maximum(centres, margin) - np.uint8(margin)
    codes = np.zeros_like(level)
    for neighbours in ring:
        codes += codes
        codes += (neighbours < level).view(np.uint8)
    return Codes(codes[:, : plane.shape[1]], 256)


def edge_codes(grey: Array, directions: int, *, signed: bool) -> Codes:
    """0 where there is no edge, else the gradient's direction, from 1 for "across" and turning downward.

    Unless `signed`, dark on light and light on dark are the same edge.
    """
    across, down = cv2.spatialGradient(grey)
    strength, angle = cv2.cartToPolar(across.astype(np.float32), down.astype(np.float32))
    turns = cv2.convertScaleAbs(angle, alpha=directions / np.pi / (2 if signed else 1))
    codes = cv2.LUT(turns, (np.arange(256) % directions + 1).astype(np.uint8))
    codes *= strength > _LEAST_GRADIENT
    return Codes(codes, directions + 1)


def edge_pairs(edges: Codes) -> list[Codes]:
    """The edge at a pixel with that a little across, and a little down: lines, stripes and corners."""
    neighbours = _shifted(edges.plane, _PAIR_DISTANCE, ((0, 1), (1, 0)))
    return [paired(edges, Codes(plane[:, : edges.plane.shape[1]], edges.bins)) for plane in neighbours]


def band_codes(grey: Array, smooth: Array) -> Codes:
    """A pixel's fine, middle and coarse detail together, in 6 steps each. `smooth` is `pyrDown(grey)`."""
    levels = [grey[::2, ::2], smooth, *(cv2.blur(smooth, (side, side)) for side in _BLURS)]
    bands = (cv2.addWeighted(finer, 1, coarser, -1, 128) for finer, coarser in pairwise(levels))
    return joint_codes(*((band, _BAND_STEPS) for band in bands))


def _shifted(plane: Array, distance: int, directions: tuple[tuple[int, int], ...]) -> list[Array]:
    """Each pixel's neighbour in each (down, across) direction, then `2 * distance` columns of no meaning.

    Those keep the arrays contiguous, which halves the time of NumPy's loops.
    """
    padded = cv2.copyMakeBorder(plane, distance, distance + 1, distance, distance, cv2.BORDER_REPLICATE)
    rows, columns = len(plane), padded.shape[1]
    starts = (distance * ((1 + down) * columns + 1 + across) for down, across in directions)
    return [padded.ravel()[start : start + rows * columns].reshape(rows, columns) for start in starts]
