"""The 2-D wavelet transform, and what paper A measures with it (Wang, Yang and Hu 2006, sections 2, 3.2)."""

import cv2
import numpy as np

from roi_qdrant.models import Array

# The energy of a white region's second LL band, which gains a factor of 2 at each level.
_LARGEST_LOG_ENERGY = np.log1p((4 * 255) ** 2)


def subbands(plane: Array, wavelet: str = "haar") -> tuple[Array, Array, Array, Array]:
    """LL, LH, HL and HH of an (H, W) plane, each float32 and (⌈H/2⌉, ⌈W/2⌉).

    `wavelet` is any discrete PyWavelets name. The plane is taken as periodic, so that a coefficient
    stays over its own pixels however long the filter is.
    """
    plane = np.asarray(plane, np.float32)
    if wavelet != "haar":
        import pywt

        low, details = pywt.dwt2(plane, wavelet, mode="periodization")
        return low, *details
    if plane.shape[0] % 2 or plane.shape[1] % 2:
        plane = cv2.copyMakeBorder(plane, 0, plane.shape[0] % 2, 0, plane.shape[1] % 2, cv2.BORDER_REPLICATE)
    sums, differences = plane[0::2] + plane[1::2], plane[0::2] - plane[1::2]
    sums *= 0.5
    differences *= 0.5
    return (
        sums[:, 0::2] + sums[:, 1::2],
        differences[:, 0::2] + differences[:, 1::2],
        sums[:, 0::2] - sums[:, 1::2],
        differences[:, 0::2] - differences[:, 1::2],
    )


def block_variance(value: Array, wavelet: str = "haar", block: int = 4) -> Array:
    """The variance of a block's absolute coefficients, averaged over LH, HL and HH.

    `value` is an (H, W) plane of any numeric type, at least one block each way; `block` is even.
    Returns (H // block, W // block) float32, in the square of the plane's unit. Pixels past the
    last whole block are left out.
    """
    rows, columns = value.shape[0] // block, value.shape[1] // block
    total = np.zeros((rows, columns), np.float32)
    for band in subbands(value[: rows * block, : columns * block], wavelet)[1:]:
        mean = cv2.resize(np.abs(band, out=band), (columns, rows), interpolation=cv2.INTER_AREA)
        mean_square = cv2.resize(np.square(band, out=band), (columns, rows), interpolation=cv2.INTER_AREA)
        total += mean_square - mean * mean
    return np.maximum(total, 0) / 3


def wavelet_energy(value: Array, wavelet: str = "haar") -> Array:
    """(8,) in [0, 1]: LL, LH, HL and HH at level 1, then at level 2, of an (H, W) plane of 0 to 255.

    Each is log(1 + mean squared coefficient) over a fixed range, so neither the region's size nor
    the collection leaks in.
    """
    first = subbands(value, wavelet)
    energies = [np.vdot(band, band) / band.size for band in (*first, *subbands(first[0], wavelet))]
    return np.minimum(np.log1p(energies) / _LARGEST_LOG_ENERGY, 1).astype(np.float32)
