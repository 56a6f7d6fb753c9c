"""The visual profile, on drawn photos and scikit-image's samples."""

import io
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from roi_qdrant import ImageIndex, Stored
from roi_qdrant.engines.edge import settings as edge_settings
from roi_qdrant.evaluation.measures import is_located
from roi_qdrant.images.decode import decode
from roi_qdrant.models import FeatureStack, Query, Weights
from roi_qdrant.profiles import resolve_profile
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.profiles.visual.descriptor import shipped_projections
from tests.photos import scene, with_badge, write_photos
from tests.ranking import rank_stack

PROFILE = resolve_profile("visual")
UNEXPANDED = resolve_profile("visual:expansion=false")
RED, BLUE = (200, 40, 40), (40, 90, 200)
SCENES = 120


def extract(image, boxes=()):
    return PROFILE.extract(decode(image, PROFILE.side), boxes)


def stack_of(images):
    return FeatureStack.of([extract(image) for image in images])


def search(query, stack, profile=PROFILE):
    """The images, best first, their scores by image, and the first one's box."""
    query, scored = rank_stack(profile, query, stack)
    order = np.argsort(-scored.scores, kind="stable")
    return order.tolist(), scored.scores, profile.locate(query, stack, scored.similarities, order[:1])[0]


def cut(pixels, box, zoom=1.0):
    x, y, width, height = box
    return cv2.resize(pixels[y : y + height, x : x + width], None, fx=zoom, fy=zoom)


def box_query(pixels):
    return Parts((PROFILE,)).describe(pixels, (0, 0, *pixels.shape[1::-1]))


def jpeg(pixels, quality):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return file.getvalue()


def stripes(color, upright):
    shades = np.where(np.indices((128, 192))[int(upright)] // 6 % 2, 1.0, 0.55)
    return (shades[..., None] * color).astype(np.uint8)


@pytest.fixture(scope="module")
def samples():
    return [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]


@pytest.fixture(scope="module")
def collection(samples):
    """The samples, then enough scenes for a query to be expanded."""
    return stack_of([*samples, *map(scene, range(SCENES))])


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((1, 1, 3), np.uint8),
        np.full((200, 300, 3), 255, np.uint8),
        data.camera(),
        scene(0, (20, 4000)),
        scene(0, (4000, 20)),
        scene(0, (900, 300)),
        scene(0)[:1],
        scene(0)[:3, :2],
    ],
    ids=lambda pixels: "x".join(map(str, pixels.shape)),
)
def test_any_picture_gets_sound_features_and_finds_itself(pixels):
    features = extract(pixels)
    assert features.kinds[:2] == ("roi", "whole") and len(features.kinds) <= 16
    assert np.linalg.norm(features.vector) == pytest.approx(1, abs=1e-4)
    assert np.linalg.norm(features.vectors, axis=1) == pytest.approx(1, abs=1e-4)
    assert features.weights.sum() == pytest.approx(1)
    for column in (features.colors, features.textures, features.centroids):
        assert ((column >= 0) & (column <= 1 + 1e-6)).all()
    stack = FeatureStack.of([features])
    assert search(Query(features), stack)[1] == pytest.approx(1, abs=1e-4)
    corner, odd = Parts((PROFILE,)).describe(pixels, (0, 0, 1, 1)), box_query(scene(1, (600, 7)))
    boxes = np.vstack([features.boxes, *(search(q, stack)[2] for q in (box_query(pixels), corner, odd))])
    assert (boxes[:, :2] >= 0).all() and (boxes[:, 2:] >= 1).all()
    assert (boxes[:, :2] + boxes[:, 2:] <= features.size).all()


def test_a_jpeg_and_its_pixels_give_nearly_the_same_features(samples):
    for pixels in samples:
        file = jpeg(pixels, 90)
        one, other = extract(file), extract(np.asarray(Image.open(io.BytesIO(file))))
        assert one.vector @ other.vector > 0.95
        assert (one.vectors * other.vectors).sum(axis=1)[1:].min() > 0.95


def test_copies_come_first(samples, collection):
    for image, pixels in enumerate(samples):
        darker = (pixels * 0.8).astype(np.uint8)
        for copy in (jpeg(pixels, 20), cv2.resize(pixels, None, fx=0.25, fy=0.25), darker, pixels[:, ::-1]):
            assert search(Query(extract(copy)), collection)[0][0] == image


@pytest.mark.parametrize("box", [(30, 20, 200, 160), (190, 100, 240, 180)])
def test_a_crop_finds_its_source_and_its_place(samples, collection, box):
    for image, pixels in enumerate(samples[:3]):
        crop = cut(pixels, box, 1.3)
        for query in (box_query(crop), Query(extract(crop))):
            order, _, found = search(query, collection)
            assert order[0] == image
            assert np.abs(found - box).max() < 35


def test_a_small_crop_finds_a_source_that_its_vectors_put_just_behind(samples, collection):
    box = (189, 11, 170, 170)
    query = Query(extract(cut(samples[0], box)))
    assert search(query, collection, UNEXPANDED)[0][0] != 0
    order, _, found = search(query, collection)
    assert order[0] == 0 and is_located(found, [box])


def test_a_copy_is_boxed_whole(samples, collection):
    for pixels in samples:
        for copy in (pixels, jpeg(pixels, 20), pixels[:, ::-1]):
            assert tuple(search(Query(extract(copy)), collection)[2]) == (0, 0, *pixels.shape[1::-1])


@pytest.mark.parametrize("tall", [False, True])
@pytest.mark.parametrize("parts", [3, 6])
def test_each_part_of_a_long_picture_is_found(samples, parts, tall):
    photos = [*samples, data.coins(), data.immunohistochemistry()]
    panels = [cv2.resize(decode(photo).pixels, (160, 160), interpolation=cv2.INTER_AREA) for photo in photos]
    del panels[parts:]
    stack = stack_of([np.concatenate(panels, axis=0 if tall else 1), *map(scene, range(20))])
    for place, panel in enumerate(panels):
        order, _, box = search(box_query(panel), stack)
        assert order[0] == 0
        assert search(Query(extract(panel)), stack)[0][0] == 0
        assert is_located(box, [(0, 160 * place, 160, 160) if tall else (160 * place, 0, 160, 160)])


@pytest.mark.parametrize("box", [(20, 30, 60, 50), (100, 50, 70, 60)])
def test_the_detected_region_is_the_object(box):
    backdrop = cv2.GaussianBlur(scene(3), (0, 0), 25)
    assert is_located(extract(with_badge(backdrop, box)).boxes[0], [box])


@pytest.mark.parametrize("box", [None, (20, 20, 120, 90)])
def test_weights_choose_between_color_and_texture(box):
    same_color, same_texture = 0, 1
    stack = stack_of([stripes(RED, upright=False), stripes(BLUE, upright=True)])
    query = Parts((PROFILE,)).describe(stripes(RED, upright=True), box)
    assert search(replace(query, weights=Weights(texture=0)), stack)[0][0] == same_color
    assert search(replace(query, weights=Weights(color=0)), stack)[0][0] == same_texture


def test_a_box_query_ignores_position_unless_asked():
    left, right, plain = (0, 0, 96, 64), (96, 64, 96, 64), np.full((128, 192, 3), 120, np.uint8)
    stack = stack_of([with_badge(plain, right), with_badge(plain, left)])
    query = Parts((PROFILE,)).describe(with_badge(plain, left), left)
    far, near = search(query, stack)[1]
    assert far == pytest.approx(near, abs=0.02)
    far, near = search(replace(query, weights=Weights(position=2)), stack)[1]
    assert far < near - 0.1


def test_readable_texture_gives_the_slant_of_edges():
    level, _, upright, _ = extract(stripes(RED, upright=True)).regions[1].texture
    assert upright > 0.5 and level == 0
    level, _, upright, _ = extract(stripes(RED, upright=False)).regions[1].texture
    assert level > 0.5 and upright == 0
    rising = np.indices((128, 192)).sum(axis=0) // 9 % 2 * 200
    assert np.argmax(extract(rising.astype(np.uint8)).regions[1].texture) == 1


def test_a_given_box_is_stored_as_it_is_and_returned():
    box = (131, 83, 37, 29)
    pixels = with_badge(scene(1), box)
    plain, marked = extract(pixels), extract(pixels, [box])
    assert marked.kinds == (*plain.kinds, "box") and marked.regions[-1].box == box
    assert np.array_equal(marked.vector, plain.vector) and marked.weights.sum() == pytest.approx(1)
    query = box_query(with_badge(scene(2), (0, 0, 192, 128)))
    order, scores, found = search(query, FeatureStack.of([plain, marked]))
    assert order == [1, 0] and scores[1] > scores[0] + 0.03 and tuple(found) == box


@pytest.mark.parametrize("box", [None, (10, 10, 120, 90)])
def test_expansion_only_raises_scores_and_keeps_the_first_hit(collection, box):
    for seed in range(1000, 1010):
        query = Parts((PROFILE,)).describe(scene(seed), box)
        (first, *_), before, _ = search(query, collection, UNEXPANDED)
        _, after, _ = search(query, collection)
        assert (after >= before).all() and (after > before + 0.01).any()
        assert after[first] >= after.max() - 0.005


def test_a_hits_box_does_not_depend_on_how_many_regions_other_hits_have():
    stack = stack_of([*map(scene, range(6)), scene(9, (900, 128))])
    query = Parts((PROFILE,)).describe(scene(3), (90, 60, 100, 66))
    similarities = PROFILE.similarities(query, stack)
    alone, beside = (PROFILE.locate(query, stack, similarities, np.arange(count)) for count in (6, 7))
    assert np.array_equal(alone, beside[:6])


def test_an_index_returns_what_an_exhaustive_search_does(tmp_path, monkeypatch):
    monkeypatch.setattr(edge_settings, "SCAN_BYTES", 1 << 14)
    paths = write_photos(tmp_path / "photos", 450)
    with ImageIndex.open(tmp_path / "store") as index:
        index.ingest(paths, workers=0)
        for box in (None, (30, 20, 100, 80)):
            shared = [
                {hit.id for hit in index.search(scene(seed), box=box, limit=20)}
                & {hit.id for hit in index.search(scene(seed), box=box, limit=20, exact=True)}
                for seed in range(1000, 1005)
            ]
            assert sum(map(len, shared)) >= 98
        first, *others = index.search(paths[7])
        again = index.search(Stored(first.id))
        assert again[0].id == first.id and again[0].score > 0.999
        assert len({hit.id for hit in again} & {hit.id for hit in others}) >= 7


def test_the_fitting_script_makes_projections_of_the_shipped_shape(tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "fit_visual.py"))
    fitted = script["fit"](script["measure"](write_photos(tmp_path, 20)))
    assert fitted.keys() == shipped_projections().keys()
    for name, (mean, axes) in shipped_projections().items():
        assert (fitted[name].mean.shape, fitted[name].axes.shape) == (mean.shape, axes.shape)
        assert np.isfinite(fitted[name].axes).all()


def test_extraction_imports_no_heavy_library():
    code = (
        "import sys, numpy, roi_qdrant; roi_qdrant.extract(numpy.zeros((9, 9, 3), 'uint8'));"
        "print(*{'scipy', 'pywt', 'qdrant_client', 'onnxruntime'} & set(sys.modules))"
    )
    assert not subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip()
