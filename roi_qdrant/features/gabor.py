"""Orientation maps: Gabor magnitudes in four directions (Huang and Jin 2011, section 2.2)."""

from functools import lru_cache

import cv2
import numpy as np

from roi_qdrant.models import Array

ANGLES = (0, 45, 90, 135)


def gabor_magnitudes(plane: Array, wavelength: float, gain: float) -> list[Array]:
    """One (H, W) map for each of ANGLES, the direction of the wave from the x axis towards the y axis.

    The envelope is a round Gaussian of σ = wavelength / 2, cut at 2σ. At a `gain` of 1 it has unit energy.
    A round envelope makes every filter separable, and the two diagonals share all their passes:
    twelve 1-D passes stand for eight 2-D filters.
    """
    envelope, cos, sin, diagonal_cos, diagonal_sin = _kernels(wavelength, gain)
    blurred = _down(plane, envelope)
    horizontal = cv2.magnitude(_across(blurred, cos), _across(blurred, sin))
    blurred = _across(plane, envelope)
    vertical = cv2.magnitude(_down(blurred, cos), _down(blurred, sin))

    even, odd = _across(plane, diagonal_cos), _across(plane, diagonal_sin)
    cos_cos, cos_sin = _down(even, diagonal_cos), _down(even, diagonal_sin)
    sin_cos, sin_sin = _down(odd, diagonal_cos), _down(odd, diagonal_sin)
    diagonal = cv2.magnitude(cos_cos - sin_sin, sin_cos + cos_sin)
    antidiagonal = cv2.magnitude(cos_cos + sin_sin, sin_cos - cos_sin)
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
def _across(plane: Array, kernel: Array) -> Array:
    return cv2.filter2D(plane, -1, kernel[None, :])


def _down(plane: Array, kernel: Array) -> Array:
    return cv2.filter2D(plane, -1, kernel[:, None])
