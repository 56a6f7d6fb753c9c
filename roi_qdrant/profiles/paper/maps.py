"""Paper B's 38 feature maps, and the channels that they are made from (Huang and Jin 2011, sections 1, 2)."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, product
from typing import Literal

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.paper.texture import ANGLES, coarseness, gabor_magnitudes

_PYRAMID_LEVELS = 9
_SURROUND_STEPS = (3, 4)
_TEXTURE_LEVELS = 4
IntensityModel = Literal["principal", "mean", "luma"]

_FIXED_AXES = {"mean": np.full(3, 1 / 3), "luma": np.array([0.299, 0.587, 0.114])}


def attention_maps(
    rgb: Array,
    *,
    intensity_model: IntensityModel,
    centres: Sequence[int],
    gabor_wavelength: float,
    gabor_gain: float,
    with_coarseness: bool = True,
) -> Iterator[tuple[str, Array]]:
    """Each map of an (H, W, 3) uint8 image, in grey levels, with a name such as "red-green 1-4".

    The order is intensity (6), red-green (6), blue-yellow (6), orientation (16) and coarseness (4).
    They come one by one, so that a caller can reduce each while it is still in the processor's cache.
    """
    planes = np.array(cv2.split(rgb), np.float32)
    grey = gaussian_pyramid(intensity(planes, intensity_model), _PYRAMID_LEVELS)
    red_green, blue_yellow = (gaussian_pyramid(plane, _PYRAMID_LEVELS) for plane in opponent_colors(planes))
    del planes

    scales = [(centre, centre + step) for centre, step in product(centres, _SURROUND_STEPS)]
    for c, s in scales:
        yield f"intensity {c}-{s}", centre_surround(grey[c], grey[s])
    for name, pyramid in (("red-green", red_green), ("blue-yellow", blue_yellow)):
        for c, s in scales:  # as printed, the surround is the opposite pair: G − R against R − G
            yield f"{name} {c}-{s}", centre_surround(pyramid[c], -pyramid[s])
    del red_green, blue_yellow, pyramid
    for level in range(_TEXTURE_LEVELS):
        names = (f"orientation {angle}° {level}" for angle in ANGLES)
        yield from zip(names, gabor_magnitudes(grey[level], gabor_wavelength, gabor_gain), strict=True)
    if with_coarseness:
        for level, plane in enumerate(gaussian_pyramid(coarseness(grey[0]), _TEXTURE_LEVELS)):
            yield f"coarseness {level}", plane


def gaussian_pyramid(plane: Array, levels: int) -> list[Array]:
    """`plane`, then `levels` − 1 copies, each blurred and halved (rounding up) from the one before."""
    pyramid = [plane]
    while len(pyramid) < levels:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    return pyramid


def centre_surround(centre: Array, surround: Array) -> Array:
    """|centre − surround|, with the surround enlarged to the centre's size."""
    enlarged = cv2.resize(surround, centre.shape[::-1], interpolation=cv2.INTER_LINEAR)
    return cv2.absdiff(centre, enlarged, dst=enlarged)


def intensity(planes: Array, model: IntensityModel = "principal") -> Array:
    """(H, W) float32 with a mean of 0, from (3, H, W) float32 red, green and blue."""
    pixels = planes.reshape(3, -1)
    centred = pixels - np.array([cv2.mean(plane)[:1] for plane in planes], np.float32)
    axis = principal_axis(centred) if model == "principal" else _FIXED_AXES[model]
    return (axis.astype(np.float32) @ centred).reshape(planes.shape[1:])


def principal_axis(centred: Array) -> Array:
    """The unit direction in which (3, N) centred colours spread most; the grey axis for a flat image."""
    scatter = np.zeros((3, 3))
    # BLAS is several times quicker at six long dot products than at one 3×N×3 product.
    for column, row in combinations_with_replacement(range(3), 2):
        scatter[row, column] = centred[row] @ centred[column]
    spreads, axes = np.linalg.eigh(scatter)
    if spreads[-1] < 1e-6 * centred.shape[1]:
        return np.full(3, 3**-0.5)
    return axes[:, -1] if axes[:, -1].sum() > 0 else -axes[:, -1]


def opponent_colors(planes: Array) -> tuple[Array, Array]:
    """R − G and B − Y, each (H, W), from (3, H, W) float32 red, green and blue.

    R = r − (g + b)/2, and likewise G and B; Y = (r + g)/2 − |r − g|/2 − b, which is min(r, g) − b.
    Each is 0 where it would be negative. The maps use these two differences alone, and a pyramid is
    linear, so two pyramids do the work of four.
    """
    r, g, b = planes
    third = r + g
    third += b
    third *= np.float32(1 / 3)
    # r − (g + b)/2 = 1.5 (r − third), and clipping that at 0 is clipping r at third.
    red_green = np.maximum(r, third)
    red_green -= np.maximum(g, third)
    red_green *= 1.5
    yellow = np.minimum(r, g)
    np.maximum(yellow, b, out=yellow)
    yellow -= b
    blue = np.maximum(b, third)
    blue -= third
    return red_green, cv2.addWeighted(blue, 1.5, yellow, -1, 0, dst=blue)
