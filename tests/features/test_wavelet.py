import numpy as np
import pywt
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from roi_qdrant.features.wavelet import block_variance, subbands, wavelet_energy


@settings(max_examples=40)
@given(arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40))))
def test_the_haar_shortcut_equals_pywavelets_at_any_size(plane):
    low, details = pywt.dwt2(plane.astype(float), "haar", mode="periodization")
    np.testing.assert_allclose(subbands(plane), [low, *details], atol=1e-4)


def test_block_variance_of_one_bright_pixel():
    # Each band holds |8 / 2| once and 0 three times: a mean of 1 and a variance of (9 + 3) / 4.
    plane = np.zeros((5, 9), np.uint8)
    plane[0, 0] = 8
    assert block_variance(plane).tolist() == [[3, 0]]


def test_wavelet_energy_tells_the_direction_of_stripes_whatever_their_extent():
    stripes = np.tile(np.array([0, 200], np.uint8), (64, 32))
    expected = np.log1p([200**2, 0, 200**2, 0, 400**2, 0, 0, 0]) / np.log1p(1020**2)
    np.testing.assert_allclose(wavelet_energy(stripes), expected, atol=1e-6)
    np.testing.assert_allclose(wavelet_energy(stripes[:8, :12]), expected, atol=1e-6)
    np.testing.assert_allclose(wavelet_energy(stripes.T)[1:3], expected[2:0:-1], atol=1e-6)
