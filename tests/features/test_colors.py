import numpy as np
import pytest

from roi_qdrant.features.codes import hsv_codes
from roi_qdrant.features.color_moments import color_moments, to_hsv


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_color_moments_of_a_green_and_black_image(dtype):
    rgb = np.zeros((4, 8, 3), dtype)
    rgb[:, :4, 1] = 255
    moments = color_moments(to_hsv(rgb), np.array([[0, 0, 4, 4], [2, 1, 4, 2]]))
    np.testing.assert_allclose(moments, [[1 / 3, 0, 1, 0, 1, 0], [1 / 6, 1 / 6, *[0.5] * 4]], atol=2e-3)


def test_hue_is_a_circle():
    below, above, green = hsv_codes(
        to_hsv(np.array([[(220, 0, 15), (220, 15, 0), (0, 220, 0)]], np.uint8))
    ).plane[0]
    assert below == above != green
