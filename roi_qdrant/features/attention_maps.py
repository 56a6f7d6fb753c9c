"""The 38 feature maps of the attention model (Huang and Jin 2011, section 2.2)."""

from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np

from roi_qdrant.features.coarseness import coarseness
from roi_qdrant.features.gabor import ANGLES, gabor_magnitudes
from roi_qdrant.features.intensity import IntensityModel, intensity
from roi_qdrant.features.opponent_colors import opponent_colors
from roi_qdrant.features.pyramid import centre_surround, gaussian_pyramid
from roi_qdrant.models import Array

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
    for level in range(_TEXTURE_LEVELS):
        names = (f"orientation {angle}° {level}" for angle in ANGLES)
        yield from zip(names, gabor_magnitudes(grey[level], gabor_wavelength, gabor_gain), strict=True)
    if with_coarseness:
        for level, plane in enumerate(gaussian_pyramid(coarseness(grey[0]), _TEXTURE_LEVELS)):
            yield f"coarseness {level}", plane
