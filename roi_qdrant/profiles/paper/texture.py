"""Paper B's orientation and coarseness (Huang and Jin 2011, section 2.2, equations 10 to 13)."""

from functools import lru_cache

import cv2
import numpy as np

from roi_qdrant.models import Array

ANGLES = (0, 45, 90, 135)
_WINDOWS = (1, 2, 4, 8, 16, 32)
_MARGIN = _WINDOWS[-1]


def gabor_magnitudes(plane: Array, wavelength: float, gain: float) -> list[Array]:
    """One (H, W) map for each of ANGLES, the direction of the wave from the x axis towards the y axis.

    The envelope is a round Gaussian of σ = wavelength / 2, cut at 2σ. At a `gain` of 1 it has unit energy.
    A round envelope makes every filter separable, and the two diagonals share all their passes:
    twelve 1-D passes stand for eight 2-D filters.
    """
    envelope, cos, sin, diagonal_cos, diagonal_sin = _kernels(wavelength, gain)
    # One block for all passes. As many separate ones go back to the system after each image, and faulting
    # them in again takes as long as the filters do.
    block = np.empty((10, *plane.shape), np.float32)
    horizontal, diagonal, vertical, antidiagonal, even, odd, cos_cos, cos_sin, sin_cos, sin_sin = block
    for first, second, magnitude in ((_down, _across, horizontal), (_across, _down, vertical)):
        blurred = first(plane, envelope, magnitude)
        cv2.magnitude(second(blurred, cos, even), second(blurred, sin, odd), magnitude)

    for wave, across, by_cos, by_sin in (
        (diagonal_cos, even, cos_cos, cos_sin),
        (diagonal_sin, odd, sin_cos, sin_sin),
    ):
        _across(plane, wave, across)
        _down(across, diagonal_cos, by_cos)
        _down(across, diagonal_sin, by_sin)
    cv2.magnitude(np.subtract(cos_cos, sin_sin, even), np.add(sin_cos, cos_sin, odd), diagonal)
    cv2.magnitude(np.add(cos_cos, sin_sin, even), np.subtract(sin_cos, cos_sin, odd), antidiagonal)
    return [horizontal, diagonal, vertical, antidiagonal]


@lru_cache(maxsize=8)
def _kernels(wavelength: float, gain: float) -> Array:
    sigma, radius = wavelength / 2, round(wavelength)
    offsets = np.arange(-radius, radius + 1)
    envelope = np.exp(-(offsets**2) / (2 * sigma**2))
    envelope *= np.sqrt(gain) / np.linalg.norm(envelope)
    phase = 2 * np.pi * offsets / wavelength
    waves = [
        np.ones_like(phase),
        np.cos(phase),
        np.sin(phase),
        np.cos(phase / 2**0.5),
        np.sin(phase / 2**0.5),
    ]
    return (envelope * waves).astype(np.float32)


# Two calls of filter2D are quicker than one of sepFilter2D, and leave the middle result to share.
def _across(plane: Array, kernel: Array, out: Array) -> Array:
    return cv2.filter2D(plane, -1, kernel[None, :], out)


def _down(plane: Array, kernel: Array, out: Array) -> Array:
    return cv2.filter2D(plane, -1, kernel[:, None], out)


def coarseness(plane: Array) -> Array:
    """(H, W): at each pixel, the largest difference between the means of two windows on opposite sides.

    The windows are 1 to 32 pixels square, and lie left and right of the pixel, or above and below it.
    """
    height, width = plane.shape
    # With a margin, the image can be one long row in which every shift is a contiguous slice.
    padded = cv2.copyMakeBorder(plane, _MARGIN, _MARGIN + 1, _MARGIN, _MARGIN, cv2.BORDER_REFLECT_101)
    down = padded.shape[1]

    def shifted(row: Array, start: int) -> Array:
        return row[start : start + height * down].reshape(height, down)

    means: Array = padded.ravel()
    origin = _MARGIN * down + _MARGIN
    largest, difference = np.zeros((2, height, down), np.float32)
    for window in _WINDOWS:
        half = window // 2
        if half:  # `means` holds each window's mean at its top left corner: four of the last size make one
            means = means[:-half] + means[half:]
            means = means[: -half * down] + means[half * down :]
            means *= 0.25
        centred = origin - half * (down + 1)
        for offset in (max(half, 1), max(half, 1) * down):
            cv2.absdiff(shifted(means, centred + offset), shifted(means, centred - offset), dst=difference)
            np.maximum(largest, difference, out=largest)
    return np.ascontiguousarray(largest[:, :width])
