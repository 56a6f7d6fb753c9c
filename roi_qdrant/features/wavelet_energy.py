"""A region's texture as eight log energies (Wang, Yang and Hu 2006, section 3.2)."""

import numpy as np

from roi_qdrant.features.wavelet import subbands
from roi_qdrant.models import Array

# The energy of a white region's second LL band, which gains a factor of 2 at each level.
_LARGEST_LOG_ENERGY = np.log1p((4 * 255) ** 2)


def wavelet_energy(value: Array, wavelet: str = "haar") -> Array:
    """(8,) in [0, 1]: LL, LH, HL and HH at level 1, then at level 2, of an (H, W) plane of 0 to 255.

    Each is log(1 + mean squared coefficient) over a fixed range, so neither the region's size nor
    the collection leaks in.
    """
    first = subbands(value, wavelet)
    energies = [np.vdot(band, band) / band.size for band in (*first, *subbands(first[0], wavelet))]
    return np.minimum(np.log1p(energies) / _LARGEST_LOG_ENERGY, 1).astype(np.float32)
