"""Paper B's 38 feature maps (Huang and Jin 2011, section 2.2, equations 2 to 4)."""

from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.paper.channels import IntensityModel, intensity, opponent_colors
from roi_qdrant.profiles.paper.texture import ANGLES, coarseness, gabor_magnitudes

_PYRAMID_LEVELS = 9
_SURROUND_STEPS = (3, 4)
_TEXTURE_LEVELS = 4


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
