"""Itti's broadly tuned colour channels (Huang and Jin 2011, section 1)."""

import cv2
import numpy as np

from roi_qdrant.models import Array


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
