"""The algorithms under the visual profile, each against a plain reading."""

import cv2
import numpy as np
import pytest

from roi_qdrant.features.boxes import coverage, to_boxes
from roi_qdrant.features.codes import Codes
from roi_qdrant.profiles.visual.histograms import (
    binary_patterns,
    cell_histogram,
    edge_codes,
    edge_pairs,
    layouts,
)
from roi_qdrant.profiles.visual.matching import common_theme
from roi_qdrant.profiles.visual.placing import voted_boxes
from roi_qdrant.profiles.visual.sketches import SKETCH_SIZE, Part, to_sketch
from roi_qdrant.profiles.visual.tiles import tiling
from tests.photos import scene

NOISE = np.random.default_rng(0).integers(0, 256, (32, 48), np.uint8)


def test_histograms_from_cells_equal_those_of_the_pixels():
    codes, grid, corners = Codes(NOISE % 5, 5), (8, 8), np.array([[0.25, 0.5, 0.75, 1]])
    counts, inside = cell_histogram(codes, grid), codes.plane[16:, 12:36]
    assert (coverage(corners, grid) @ counts)[0].tolist() == np.bincount(inside.ravel()).tolist()
    quarters = [quarter for half in np.vsplit(inside, 2) for quarter in np.hsplit(half, 2)]
    expected = [np.bincount(quarter.ravel()).tolist() for quarter in quarters]
    assert layouts(counts, corners, grid, 2)[0].tolist() == expected


@pytest.mark.parametrize("radius", [1, 2])
def test_binary_patterns_mark_each_darker_neighbour(radius):
    codes, padded = binary_patterns(NOISE, 10, radius).plane, np.pad(NOISE, radius, "edge").astype(int)
    for y, x in np.ndindex(NOISE.shape):
        around = padded[y : y + 2 * radius + 1 : radius, x : x + 2 * radius + 1 : radius]
        assert int(codes[y, x]).bit_count() == (around < around[1, 1] - 10).sum()


def test_edges_have_a_sign_only_on_request():
    step = np.repeat(np.array([[50, 200]], np.uint8), 8, axis=1).repeat(8, axis=0)
    assert set(edge_codes(step, 8, signed=False).plane.flat) == {0, 1}
    assert set(edge_codes(~step, 8, signed=False).plane.flat) == {0, 1}
    assert set(edge_codes(~step, 8, signed=True).plane.flat) == {0, 5}
    assert not edge_codes(step // 20, 8, signed=True).plane.any()


def test_edge_pairs_join_a_pixel_with_the_third_across_and_the_third_down():
    edges = NOISE % 13
    across, down = edge_pairs(Codes(edges, 13))
    assert np.array_equal(across.plane[:, :-3], edges[:, :-3] * 13 + edges[:, 3:])
    assert np.array_equal(down.plane[:-3], edges[:-3] * 13 + edges[3:])


@pytest.mark.parametrize("size", [(100, 100), (300, 200), (900, 300), (300, 900), (3000, 250), (250, 3000)])
def test_tiles_cover_the_picture_and_none_is_long(size):
    corners, grid, _ = tiling(size)
    assert coverage(corners, grid).max(axis=0) == pytest.approx(1)
    sides = to_boxes(corners, size)[:, 2:]
    assert (sides.max(axis=1) < 2.2 * sides.min(axis=1)).all()


def test_a_sketch_is_found_inside_its_own_picture_alone():
    def sketch(pixels):
        size = pixels.shape[1::-1]
        return to_sketch(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb), size), size

    pixels = scene(4, (600, 400))
    part = Part(*sketch(pixels[100:300, 240:540]))
    fit, corners = part.find_in(*sketch(pixels))
    assert sketch(pixels)[0].shape == (SKETCH_SIZE,)
    assert fit > 0.85 and corners == pytest.approx([0.4, 0.25, 0.9, 0.75], abs=0.09)  # one step
    assert part.find_in(*sketch(scene(5)))[0] < 0.8
    flat = sketch(np.full((40, 60, 3), 90, np.uint8))
    assert Part(*flat).find_in(*flat)[0] == pytest.approx(0, abs=0.01)


def test_a_vote_falls_between_overlapping_boxes_and_ignores_distant_ones():
    boxes, sizes = np.array([[(0, 0, 40, 40), (20, 0, 40, 40), (60, 60, 40, 40)]] * 2), np.full((2, 2), 100)
    scores = np.array([[0.9, 0.3, 0.9], [0.9, 0.9, 0.3]])
    apart, (left, top, right, bottom) = voted_boxes(boxes, scores, 1, sizes)
    assert apart == pytest.approx([0, 0, 0.4, 0.4], abs=1e-6)
    assert 0.05 < left < 0.15 and (top, right - left, bottom) == pytest.approx((0, 0.4, 0.4), abs=1e-6)
    ((left, top, right, bottom),) = voted_boxes(boxes[:1], np.array([[0.3, 0.3, 0.9]]), 4, sizes[:1])
    assert (right - left) / (bottom - top) == pytest.approx(2) and right <= 1


def test_a_theme_prefers_a_group_to_lone_lookalikes():
    def unit(vectors):
        return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)

    rng = np.random.default_rng(0)
    centre, noise = unit(rng.normal(size=128)), unit(rng.normal(size=(101, 128)))
    query = unit(centre + noise[0])
    vectors = unit(np.vstack([centre + noise[1:21], 0.55 * query + noise[21:]]))
    order = np.argsort(-vectors @ query)
    assert (order[:20] < 20).sum() < 14
    assert (np.argsort(-vectors @ common_theme(query, vectors[order]))[:20] < 20).all()
