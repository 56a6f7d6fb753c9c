"""The algorithms on token grids, with tokens drawn by hand."""

import cv2
import numpy as np
import pytest

from roi_qdrant.features.vectors import unit
from roi_qdrant.profiles.semantic.objects import box_weights, foreground, hot_spot
from roi_qdrant.profiles.semantic.placing import align
from roi_qdrant.profiles.semantic.pseudo_feedback import refine
from roi_qdrant.profiles.semantic.queries import tightness, within_margin
from roi_qdrant.profiles.semantic.regions import patch_canvas, root_histograms
from roi_qdrant.profiles.semantic.segments import segment


def tokens_of(things, seed=0):
    """Noisy unit tokens, with a direction of its own for each number in `things`."""
    noise = np.random.default_rng(seed).normal(0, 0.03, (*things.shape, 16))
    return unit(np.eye(16)[things] + noise)


@pytest.mark.parametrize("seed", range(30))
def test_segments_are_connected_and_few(seed):
    rng = np.random.default_rng(seed)
    shape, count = rng.integers(1, 20, 2), rng.integers(1, 16)
    labels = segment(tokens_of(rng.integers(0, 4, shape), seed), rng.uniform(0.01, 1, shape), count)
    assert labels.max() < count
    for label in range(labels.max() + 1):
        assert cv2.connectedComponents((labels == label).astype(np.uint8))[0] == 2


def test_like_objects_apart_get_a_segment_each():
    things = np.zeros((12, 16), int)
    things[2:5, 2:5] = things[7:9, 11:13] = 1
    labels = segment(tokens_of(things), np.ones(things.shape), 3)
    assert (labels == labels[0, 0]).tolist() == (things == 0).tolist()
    assert (labels == labels[3, 3]).sum() == 9
    assert (labels == labels[7, 11]).sum() == 4


def test_the_foreground_is_the_whole_object_of_which_a_part_draws_attention():
    things = np.zeros((10, 10), int)
    things[2:6, 3:9] = 1
    attention = np.full(things.shape, 0.001)
    attention[3, 4] = 1
    corners = hot_spot(foreground(tokens_of(things), attention), 0.5)
    assert corners == pytest.approx([0.3, 0.2, 0.9, 0.6], abs=0.04)


def test_a_hot_spot_takes_in_a_lesser_one_only_when_asked():
    heat = np.zeros((10, 10), np.float32)
    heat[1:4, 1:4] = heat[7:9, 6:9] = 1
    assert hot_spot(heat, 0.5) == pytest.approx([0.1, 0.1, 0.4, 0.4])
    assert hot_spot(heat, 0.5, company=0.4) == pytest.approx([0.1, 0.1, 0.9, 0.9])
    assert hot_spot(np.ones((3, 3), np.float32), 0.5).tolist() == [0, 0, 1, 1]


def test_the_background_inside_a_loose_box_counts_little():
    things = np.zeros((12, 12), int)
    things[5:7, 5:7] = 1
    weights = box_weights(tokens_of(things), np.ones(things.shape), np.array([[3, 3, 9, 9]]) / 12)[0]
    assert weights.sum() == pytest.approx(1)
    assert weights[things.ravel() == 1].sum() > 0.6  # on a ninth of the box


def test_a_crop_is_aligned_with_where_it_was_cut():
    target = np.kron(np.arange(16).reshape(4, 4), np.ones((6, 6), int))
    corners = align(target[8:20, 12:24], target, np.eye(16), aspect=1)
    assert corners == pytest.approx(np.array([12, 8, 24, 20]) / 24, abs=0.05)


def test_a_cut_is_tight_when_its_rim_draws_attention_and_more_surely_in_a_shape_that_no_camera_has():
    def pull(rim):
        attention = np.pad(np.ones((14, 18)), 1, constant_values=rim)
        return attention / attention.sum()

    assert tightness(pull(0.02), (430, 310)) == 0
    assert tightness(pull(0.25), (430, 310)) == 1
    assert tightness(pull(0.25), (300, 400)) == tightness(pull(0.25), (300, 300)) == 0
    assert tightness(pull(1), (300, 400)) == 1


@pytest.mark.parametrize("ground", [0, 255])
def test_a_plain_margin_is_found_but_not_a_thin_frame_or_a_blank(ground):
    pixels = np.full((256, 512, 3), ground, np.uint8)
    assert within_margin(pixels) is None
    pixels[64:128, 128:448] = 200, 30, 30
    assert within_margin(pixels) == pytest.approx([0.25, 0.25, 0.875, 0.5])
    pixels[3:-3, 3:-3] = np.random.default_rng(0).integers(0, 256, (25, 23, 3)).repeat(10, 0).repeat(22, 1)
    assert within_margin(pixels) is None


def test_histograms_count_only_the_weighted_patches():
    pixels = np.zeros((40, 80, 3), np.uint8)
    pixels[:, :40, 0] = pixels[:, 40:, 2] = 255
    red, blue, both = root_histograms(patch_canvas(pixels, (1, 2)), np.array([[1, 0], [0, 1], [0.5, 0.5]]))
    assert red.sum() == blue.sum() == 1
    assert red @ blue == 0
    assert both**3 == pytest.approx((red + blue) / 2)


def refined(query, matches, gains=1):
    gains = np.broadcast_to(gains, query.shape)
    return refine(query, matches[np.argsort(-matches @ (gains * query))], gains)


def test_feedback_moves_a_query_toward_its_own_cluster_and_not_toward_a_larger_one_nearby():
    rng = np.random.default_rng(0)
    kind, other = np.eye(128)[:2]
    rival = unit(0.8 * kind + other)
    query, *few = unit(kind + 0.07 * rng.normal(size=(9, 128)))
    many = unit(rival + 0.07 * rng.normal(size=(100, 128)))
    moved = refined(query, np.vstack([few, many, unit(rng.normal(size=(90, 128)))]))
    assert np.linalg.norm(moved) == pytest.approx(1, abs=1e-5)
    assert moved @ (kind - rival) > query @ (kind - rival) + 0.1
    assert moved @ kind > query @ kind


def test_feedback_barely_moves_a_query_with_no_match():
    rng = np.random.default_rng(0)
    query, others = unit(rng.normal(size=192)), unit(rng.normal(size=(200, 192)))
    assert refined(query, others) @ query > 0.95


def test_feedback_is_blind_to_what_has_no_gain():
    points = unit(np.random.default_rng(0).normal(size=(60, 8)))
    padded = np.hstack([points, np.random.default_rng(1).normal(size=(60, 4))])
    moved = refined(padded[0], padded[1:], np.repeat([1, 0], [8, 4]))
    assert moved[:8] == pytest.approx(refined(points[0], points[1:]), abs=1e-4)


@pytest.mark.parametrize("length", [0, 1])
def test_feedback_from_identical_matches_changes_nothing(length):
    query = length * np.eye(8, dtype=np.float32)[0]
    assert refined(query, np.tile(query, (50, 1))) == pytest.approx(query, abs=1e-5)
