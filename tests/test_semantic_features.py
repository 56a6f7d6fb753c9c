"""The algorithms on token grids, with tokens drawn by hand."""

import cv2
import numpy as np
import pytest

from roi_qdrant.features.label_alignment import align
from roi_qdrant.features.patch_colors import patch_canvas, root_histograms
from roi_qdrant.features.pseudo_feedback import rocchio
from roi_qdrant.features.token_objects import foreground, hot_spot
from roi_qdrant.features.token_pooling import box_weights, unit
from roi_qdrant.features.token_segments import segment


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


def test_histograms_count_only_the_weighted_patches():
    pixels = np.zeros((40, 80, 3), np.uint8)
    pixels[:, :40, 0] = pixels[:, 40:, 2] = 255
    red, blue, both = root_histograms(patch_canvas(pixels, (1, 2)), np.array([[1, 0], [0, 1], [0.5, 0.5]]))
    assert red.sum() == blue.sum() == 1
    assert red @ blue == 0
    assert both**3 == pytest.approx((red + blue) / 2)


def test_feedback_moves_a_query_toward_its_clear_matches():
    rng = np.random.default_rng(0)
    kind = unit(rng.normal(size=64))
    query, *examples = unit(kind + 0.08 * rng.normal(size=(16, 64)))
    moved = rocchio(query, np.vstack([examples, unit(rng.normal(size=(85, 64)))]))
    assert moved @ kind > query @ kind + 0.05


def test_feedback_leaves_a_query_with_no_clear_match_alone():
    rng = np.random.default_rng(0)
    query, others = unit(rng.normal(size=128)), unit(rng.normal(size=(100, 128)))
    assert rocchio(query, others[np.argsort(-others @ query)]) is None
    assert rocchio(query, np.vstack([query, others[:9]])) is None  # too few to tell
