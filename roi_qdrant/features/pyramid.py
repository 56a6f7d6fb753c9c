"""Gaussian pyramids and their centre-surround differences (Huang and Jin 2011, equations 2 to 4)."""

import cv2

from roi_qdrant.models import Array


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
