"""Each step of the two papers, on drawn images whose answer is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from roi_qdrant.profiles.paper.maps import intensity, opponent_colors, principal_axis
from roi_qdrant.profiles.paper.regions import two_means, wavelet_rois
from roi_qdrant.profiles.paper.saliency import promote_peaks
from roi_qdrant.profiles.paper.similarity import color_kernel, position_kernel, texture_kernel
from roi_qdrant.profiles.paper.texture import ANGLES, coarseness, gabor_magnitudes
from roi_qdrant.profiles.paper.vector import grid_moments
from tests import oracle

quick = settings(max_examples=40, deadline=None, derandomize=True)
planes = arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40)))


def dotted(*boxes):
    """A black 200×160 plane with one white pixel in each 4×4 block of the boxes."""
    plane = np.zeros((160, 200), np.uint8)
    for x, y, width, height in boxes:
        plane[y : y + height : 4, x : x + width : 4] = 255
    return plane


@quick
@given(st.integers(0, 2**32 - 1))
def test_two_means_equals_the_plain_iteration(seed):
    values = np.random.default_rng(seed).lognormal(0, 2, (12, 9)).astype(np.float32)
    np.testing.assert_array_equal(two_means(values), oracle.two_means(values.astype(float)))


def test_rois_come_largest_first_and_those_of_two_percent_are_dropped():
    exactly_two_percent = (160, 8, 32, 20)
    plane = dotted((8, 12, 40, 20), (80, 80, 100, 60), exactly_two_percent)
    assert wavelet_rois(plane).tolist() == [[80, 80, 100, 60], [8, 12, 40, 20]]


def test_blocks_that_touch_at_corners_make_one_roi_judged_by_its_rectangle():
    diagonal = [(step, step, 4, 4) for step in range(0, 40, 4)]
    assert wavelet_rois(dotted(*diagonal)).tolist() == [[0, 0, 40, 40]]


@pytest.mark.parametrize("wavelet", ["haar", "db4", "bior2.2"])
def test_a_flat_plane_has_no_roi(wavelet):
    assert wavelet_rois(np.full((64, 64), 200, np.uint8), wavelet).shape == (0, 4)


@pytest.mark.parametrize(
    ("kernel", "terms", "divisor"), [(color_kernel, 6, 6), (texture_kernel, 8, 7), (position_kernel, 2, 2)]
)
def test_each_kernel_has_its_own_terms_and_the_printed_divisor(kernel, terms, divisor):
    similarities = kernel(np.zeros((1, 16)), np.array([[0.0] * 16, [0.1] * 16]), 0.5)
    np.testing.assert_allclose(similarities, [[1, np.exp(-terms * 0.1**2 / (divisor * 0.5**2))]])


def test_principal_intensity_sees_a_contrast_that_the_mean_misses():
    colors = np.array([[[200, 100]], [[50, 150]], [[0, 0]]], np.float32)
    assert np.ptp(intensity(colors, "mean")) == pytest.approx(0, abs=1e-4)
    assert np.ptp(intensity(colors, "principal")) == pytest.approx(100 * 2**0.5)


def test_the_principal_axis_points_towards_white_and_is_grey_for_a_flat_image():
    along = np.outer([-0.6, -0.8, 0], [-1, 0, 1])
    np.testing.assert_allclose(principal_axis(along), [0.6, 0.8, 0], atol=1e-9)
    np.testing.assert_allclose(principal_axis(np.zeros((3, 5))), [3**-0.5] * 3)


def test_opponent_colors_of_red_green_blue_yellow_and_grey():
    colors = np.array([[[200, 0, 0], [0, 200, 0], [0, 0, 200], [200, 200, 0], [90, 90, 90]]], np.float32)
    red_green, blue_yellow = opponent_colors(np.moveaxis(colors, 2, 0))
    np.testing.assert_allclose(red_green, [[200, -200, 0, 0, 0]], atol=1e-3)
    np.testing.assert_allclose(blue_yellow, [[0, 0, 200, -200, 0]], atol=1e-3)


@pytest.mark.parametrize("angle", ANGLES)
def test_a_grating_excites_the_gabor_filter_of_its_own_direction(angle):
    y, x = np.mgrid[:48, :48]
    grating = np.cos((x * np.cos(np.radians(angle)) + y * np.sin(np.radians(angle))) * np.pi / 2)
    responses = [plane[8:-8, 8:-8].mean() for plane in gabor_magnitudes(grating.astype(np.float32), 4.0, 1.0)]
    own = responses.pop(ANGLES.index(angle))
    assert own > 10 * max(responses)


def test_coarseness_falls_linearly_over_32_pixels_from_an_edge():
    plane = np.zeros((40, 128), np.float32)
    plane[:, 64:] = 32
    assert coarseness(plane)[20, [20, 32, 40, 56, 64, 80, 96]].tolist() == [0, 0, 8, 24, 32, 16, 0]


@quick
@given(planes)
def test_coarseness_equals_the_oracle_at_any_size(plane):
    expected = oracle.coarseness(plane.astype(float))
    np.testing.assert_allclose(coarseness(plane.astype(np.float32)), expected, atol=1e-3)


def test_grid_moments_of_cells_of_unequal_size():
    plane = np.array([[1, 2, 4], [5, 0, 0], [7, 6, 6]], np.float32)
    np.testing.assert_allclose(grid_moments([plane], grid=2), [[1, 3, 6, 3], [0, 1, 1, 3]])


def test_a_lone_peak_is_promoted_over_many_like_ones():
    lone, many = np.zeros((2, 20, 20), np.float32)
    many[::4, ::4] = 9
    lone[8, 8] = many[8, 8] = 10
    assert promote_peaks(lone).max() == 1
    assert promote_peaks(many).max() == pytest.approx(0.01, rel=1e-3)
