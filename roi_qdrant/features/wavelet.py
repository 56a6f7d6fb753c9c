"""One level of the 2-D wavelet transform."""

import cv2
import numpy as np

from roi_qdrant.models import Array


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
