"""The patch around a keypoint: which way it points, and its gradients as a vector.

The vector is a kernel descriptor (Mukundan, Tolias and Chum, 2017): the first harmonics of the gradient's
direction, pooled on a grid. It takes a few array operations for all keypoints together.
"""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from roi_qdrant.features.vectors import unit
from roi_qdrant.models import Array
from roi_qdrant.profiles.keypoints.detection import Peaks, stride_of

DIRECTIONS = 36  # bins, as in SIFT
DIRECTION_SIDE, DIRECTION_RADIUS = 9, 3.6  # samples, and multiples of the keypoint's scale
SIDE, RADIUS = 16, 7.0  # likewise, for the descriptor: about one sample to a scale, so none is wasted
POOLS = 6  # along a side; more than SIFT's 4, since the projection keeps only what helps
PLANES = 7  # the gradient's strength, and three harmonics of its direction
LENGTH = PLANES * POOLS * POOLS
RIVAL_SHARE = 0.8  # a direction this near the main one may win in another view
SHAPE_RADIUS = 4.0  # multiples of the scale: the blob and its rim
STRETCH, MOST_STRETCH = 0.4, 0.35  # one cautious step, to at most 2 to 1, for noise stretches a patch too


def shaped(levels: list[Array], peaks: Peaks) -> Peaks:
    """The peaks with patches stretched to even out their gradients, which undoes much of a slanted view."""
    across, down = _gradients(levels, peaks, np.zeros(len(peaks.places)), DIRECTION_SIDE, SHAPE_RADIUS)
    xx, yy, xy = (pair @ _direction_weights()[0] for pair in (across**2, down**2, across * down))
    stretches = -STRETCH * (xx - yy + 2j * xy) / (xx + yy + 1e-6)
    return replace(peaks, stretches=stretches / np.maximum(np.abs(stretches) / MOST_STRETCH, 1))


def directions(levels: list[Array], peaks: Peaks) -> tuple[Array, Array]:
    """Each peak's main gradient direction in radians, and its rival's, which is NaN where none comes near."""
    count = len(peaks.places)
    across, down = _gradients(levels, peaks, np.zeros(count), DIRECTION_SIDE, DIRECTION_RADIUS)
    lengths, angles = cv2.cartToPolar(across, down)
    bins = (angles * np.float32(DIRECTIONS / 2 / np.pi)).astype(np.int32).clip(max=DIRECTIONS - 1)
    bins += DIRECTIONS * np.arange(count, dtype=np.int32)[:, None]
    window, smoothing = _direction_weights()
    sums = np.bincount(bins.ravel(), (lengths * window).ravel(), count * DIRECTIONS)
    votes = sums.reshape(count, DIRECTIONS).astype(np.float32) @ smoothing
    before, after = np.roll(votes, 1, 1), np.roll(votes, -1, 1)
    tops, rows = votes * ((votes >= before) & (votes > after)), np.arange(count)

    def take_highest() -> tuple[Array, Array]:
        at = rows, tops.argmax(1)
        height, tops[at] = tops[at], 0
        shift = (after[at] - before[at]) / np.maximum(2 * (2 * votes[at] - before[at] - after[at]), 1e-6)
        return (at[1] + 0.5 + shift) * (2 * np.pi / DIRECTIONS), height

    (main, main_height), (rival, rival_height) = take_highest(), take_highest()
    return main, np.where(rival_height > RIVAL_SHARE * main_height, rival, np.nan)


def gradient_vectors(levels: list[Array], peaks: Peaks, angles: Array) -> Array:
    """(N, LENGTH) unit vectors, of patches that are turned by `angles` and sized by the peaks' scales."""
    across, down = _gradients(levels, peaks, angles, SIDE, RADIUS)
    lengths = cv2.magnitude(across, down) + np.float32(1e-3)
    cosine, sine = across / lengths, down / lengths
    planes = np.empty((PLANES, *lengths.shape), np.float32)
    np.sqrt(lengths, out=planes[0])
    np.multiply(planes[0], cosine, out=planes[1])
    np.multiply(planes[0], sine, out=planes[2])
    cosine *= 2
    for plane in range(3, PLANES):  # Chebyshev's recurrence gives each harmonic from the two before it.
        np.multiply(planes[plane - 2], cosine, out=planes[plane])
        if plane != 4:
            planes[plane] -= planes[max(plane - 4, 0)]
    vectors = (planes @ _pooling()).transpose(1, 0, 2).reshape(len(lengths), LENGTH)
    return unit(vectors)


def mirrored(vectors: Array) -> Array:
    """The gradient vectors of the same patches in a mirror."""
    signs = np.array([1, 1, -1, 1, -1, 1, -1], np.float32)[:, None, None]
    return (vectors.reshape(-1, PLANES, POOLS, POOLS)[:, :, ::-1] * signs).reshape(-1, LENGTH)


def negated(vectors: Array) -> Array:
    """The gradient vectors of the same patches with light and dark swapped, which turns each half round."""
    return vectors.reshape(-1, PLANES, POOLS, POOLS)[:, :, ::-1, ::-1].reshape(-1, LENGTH)


def _gradients(
    levels: list[Array], peaks: Peaks, angles: Array, side: int, radius: float
) -> tuple[Array, Array]:
    """(N, (side + 2)²) twice: the gradient along and across each patch. Its outer ring is meaningless."""
    order = np.argsort(peaks.levels, kind="stable")
    sources = peaks.levels[order] - 1  # a little sharper than the level of the peak
    strides = np.array([stride_of(level) for level in range(len(levels))])[sources]
    places = peaks.places[order] / strides
    turns, stretches = np.exp(1j * angles[order]), peaks.stretches[order]
    steps = peaks.scales[order] * (2 * radius / side) / strides / np.sqrt(1 - np.abs(stretches) ** 2)
    slants = stretches * turns.conj()
    frames = np.stack([steps * (turns + slants), 1j * steps * (turns - slants), places], 1)
    xs, ys = (axis.astype(np.float32) @ _grid(side + 2) for axis in (frames.real, frames.imag))
    patches = np.empty_like(xs)
    starts = np.searchsorted(sources, np.arange(len(levels) + 1))
    for image, start, stop in zip(levels, starts, starts[1:], strict=False):
        if start < stop:
            rows = slice(start, stop)
            patches[order[rows]] = cv2.remap(
                image, xs[rows], ys[rows], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )
    flat, row = patches.ravel(), side + 2
    across, down = np.zeros_like(patches), np.zeros_like(patches)
    np.subtract(flat[2:], flat[:-2], out=across.ravel()[1:-1])
    np.subtract(flat[2 * row :], flat[: -2 * row], out=down.ravel()[row:-row])
    return across, down


@cache
def _grid(side: int) -> Array:
    """(3, side²): x, y and 1 for each sample, about the centre."""
    y, x = np.indices((side, side)).reshape(2, -1) - (side - 1) / 2
    return np.stack([x, y, np.ones_like(x)], dtype=np.float32)


@cache
def _direction_weights() -> tuple[Array, Array]:
    x, y, _ = _grid(DIRECTION_SIDE + 2) / (DIRECTION_SIDE / 2)
    window = np.exp(-2 * (x**2 + y**2)) * (x**2 + y**2 <= 1)
    cosines = np.cos((np.arange(DIRECTIONS) - np.arange(DIRECTIONS)[:, None]) * (2 * np.pi / DIRECTIONS))
    # The plain cosine favours the brighter side, which tells the two sides of a stripe apart.
    return window, (np.exp(8 * (cosines - 1)) + 0.15 * cosines).astype(np.float32)


@cache
def _pooling() -> Array:
    """((SIDE + 2)², POOLS²): Gaussian pools on a grid, fading towards the patch's rim."""
    samples = (np.arange(SIDE + 2) - (SIDE + 1) / 2) / (SIDE / 2)
    centres = (np.arange(POOLS) - (POOLS - 1) / 2) / (POOLS / 2)
    pools = np.exp(-0.5 * ((samples[:, None] - centres) * POOLS / 1.1) ** 2)
    pools *= (np.exp(-0.6 * samples**2) * (np.abs(samples) < 1))[:, None]
    return np.kron(pools, pools).astype(np.float32)
