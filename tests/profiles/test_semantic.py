"""The semantic profile on the real model and the embedded engine."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

import roi_qdrant
from roi_qdrant import ImageIndex
from roi_qdrant.encoders import runtime
from roi_qdrant.errors import ProfileError
from roi_qdrant.evaluation.measures import is_located
from roi_qdrant.features.vectors import unit
from roi_qdrant.images.decode import decode
from roi_qdrant.models import FeatureStack, Query, Weights
from roi_qdrant.profiles import resolve_profile
from roi_qdrant.search.scoring import score_stack
from tests.ranking import rank_stack

PROFILE = resolve_profile("semantic")
COARSE = resolve_profile("semantic:patches=64")
CAT_FACE = (60, 20, 330, 270)
CORNER = (390, 250, 180, 120)
EVERYTHING = (0, 0, 10**6, 10**6)


def cut(pixels, box):
    return decode(pixels).crop(box)


def on_white(pixels, margin):
    return np.pad(pixels, [(margin, margin), (margin, margin), (0, 0)], constant_values=255)


def pasted(background, thing, box):
    x, y, width, height = box
    pixels = cv2.resize(background, (600, 400), interpolation=cv2.INTER_AREA)
    pixels[y : y + height, x : x + width] = cv2.resize(thing, (width, height), interpolation=cv2.INTER_AREA)
    return pixels


def scores(query, pictures, profile=PROFILE):
    stack = FeatureStack.of([profile.extract(decode(pixels)) for pixels in pictures])
    return score_stack(profile, query, stack).scores


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    pictures = {name: getattr(data, name)() for name in ("astronaut", "coffee", "rocket", "brick", "coins")}
    pictures["cat-in-corner"] = pasted(data.rocket(), data.chelsea()[:, ::-1], CORNER)
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(folder / f"{name}.jpg", quality=90)
    return folder


@pytest.fixture(scope="module")
def index(photos, tmp_path_factory):
    with ImageIndex.open(tmp_path_factory.mktemp("store"), profile="semantic") as index:
        index.ingest(photos, workers=0)
        yield index


def test_a_small_object_is_found_and_located(index):
    first, second, *_ = index.search(data.chelsea(), box=CAT_FACE)
    assert Path(first.path).stem == "cat-in-corner"
    assert first.score > second.score + 0.15
    assert is_located(np.array(first.box), [CORNER])


@pytest.mark.parametrize("box", [None, EVERYTHING])
@pytest.mark.parametrize("place", [(100, 20, 320, 300), (152, 250, 360, 240)])
def test_a_crop_finds_its_source_and_its_place(index, place, box):
    hit = index.search(cv2.resize(cut(data.astronaut(), place), None, fx=0.6, fy=0.6), box=box)[0]
    assert Path(hit.path).stem == "astronaut"
    assert is_located(np.array(hit.box), [place])


@pytest.mark.parametrize(("margin", "box"), [(0, None), (0, EVERYTHING), (60, None)])
def test_a_cut_out_finds_and_places_its_like_as_well_as_when_padded_and_boxed(index, margin, box):
    face = cut(data.chelsea(), CAT_FACE)
    boxed = index.search(on_white(face, 60), box=(60, 60, *CAT_FACE[2:]))
    first, second, *_ = index.search(on_white(face, margin), box=box)
    assert Path(first.path).stem == "cat-in-corner"
    assert first.score - second.score > boxed[0].score - boxed[1].score - 0.05
    assert is_located(np.array(first.box), [CORNER])


def test_a_cut_out_is_stored_like_any_picture_and_finds_itself_with_a_full_score():
    face = cut(data.chelsea(), CAT_FACE)
    query = Query(PROFILE.extract_query(decode(face)))
    assert query.features.kinds == (*roi_qdrant.extract(face, PROFILE).kinds, "whole")
    assert scores(query, [face])[0] > 0.99


def test_a_scene_is_asked_for_as_it_is_stored():
    picture = decode(data.rocket())
    assert np.array_equal(PROFILE.extract_query(picture).vectors, PROFILE.extract(picture).vectors)


def test_an_image_finds_itself_with_a_full_score(index, photos):
    hit = index.search(photos / "coffee.jpg")[0]
    assert Path(hit.path).stem == "coffee"
    assert hit.score > 0.99


def test_reranking_lifts_the_image_that_holds_the_object(index):
    worst_first = [hit.id for hit in index.search(data.chelsea(), box=CAT_FACE)][::-1]
    assert Path(index.rerank(data.chelsea(), worst_first, box=CAT_FACE)[0].path).stem == "cat-in-corner"


def test_an_expanded_search_keeps_its_scores_whatever_the_limit(tmp_path):
    photos = data.chelsea(), data.coffee(), data.astronaut(), data.rocket()
    pictures = [
        photo[y : y + 180, x : x + 180] for photo in photos for y in (0, 60, 120) for x in range(0, 280, 70)
    ]
    query = Query(COARSE.extract_box(decode(data.chelsea()), CAT_FACE), CAT_FACE)
    stack = FeatureStack.of([COARSE.extract(decode(pixels)) for pixels in pictures])
    expanded, plain = rank_stack(COARSE, query, stack)[1].scores, score_stack(COARSE, query, stack).scores
    cats, others = np.s_[:12], np.s_[12:]
    assert expanded[cats].mean() - expanded[others].mean() > plain[cats].mean() - plain[others].mean()

    with ImageIndex.open(tmp_path, profile=COARSE) as index:
        index.ingest(pictures, workers=0)
        few, every = ([hit.score for hit in index.search(query, limit=limit)] for limit in (3, 500))
    assert few == every[:3]
    assert every == pytest.approx(np.sort(expanded)[::-1], abs=0.005)
    with ImageIndex.open(tmp_path, profile="semantic:patches=64,expansion=false") as index:
        assert index.search(query)[0].score == pytest.approx(plain.max(), abs=0.005)


def test_a_few_images_are_too_few_to_expand_a_query_from():
    features = COARSE.extract(decode(data.coffee()))
    query = Query(features)
    assert rank_stack(COARSE, query, FeatureStack.of([features] * 39))[0] is query
    assert rank_stack(COARSE, query, FeatureStack.of([features] * 40))[0] is not query


def test_the_source_of_a_cut_out_stays_ahead_of_a_crowd_of_its_like():
    place = (30, 150, 250, 330)
    source, like = (PROFILE.extract(decode(one)) for one in (data.astronaut(), data.coffee()))
    query = Query(PROFILE.extract_query(decode(cut(data.astronaut(), place))))
    # Each one's main object is much like what the cut-out shows, which no one region of its source is.
    crowd = FeatureStack.of([like] * 50)
    noise = unit(np.random.default_rng(0).normal(size=(50, PROFILE.region_space.size)))
    crowd.vectors[crowd.starts[:-1]] = unit(query.features.vectors[-1] + 0.55 * noise)
    assert rank_stack(PROFILE, query, crowd + FeatureStack.of([source]))[1].scores.argmax() == 50


def test_the_main_object_comes_first_and_is_the_most_salient():
    box = (330, 60, 210, 210)
    pixels = pasted(np.dstack([data.grass()] * 3), data.astronaut(), box)
    regions = roi_qdrant.extract(pixels, profile="semantic").regions
    assert [region.kind for region in regions] == ["roi", *["part"] * 15]
    assert regions[0].weight == pytest.approx(0.3)  # a large part may weigh more
    assert is_located(np.array(regions[0].box), [box])
    saliency = cv2.resize(PROFILE.saliency(decode(pixels)), (600, 400))
    assert saliency[60:270, 330:540].mean() > saliency[:, :300].mean() + 0.4


def cat_scores():
    pictures = [data.chelsea()[:, ::-1], data.coffee(), data.astronaut()]
    picture = decode(data.chelsea())
    stack = FeatureStack.of([PROFILE.extract(decode(pixels)) for pixels in pictures])
    queries = Query(PROFILE.extract(picture)), Query(PROFILE.extract_box(picture, CAT_FACE), CAT_FACE)
    return np.concatenate([score_stack(PROFILE, query, stack).scores for query in queries])


def test_pinned_similarities(monkeypatch):
    """If these move, stored features have changed: raise the profile's version.

    They are pinned on the float graph, since rounding to 8 bits falls differently on each kind of CPU.
    """
    rounded = cat_scores()
    session = runtime.load(PROFILE.encoder.files.built(quantised=False) / "image.onnx", [])
    monkeypatch.setattr(runtime, "_session", lambda *_: session)
    exact = cat_scores()
    assert exact == pytest.approx([0.985, 0.563, 0.553, 0.996, 0.527, 0.561], abs=0.003)
    assert rounded == pytest.approx(exact, abs=0.06)


def test_features_survive_rounding_that_falls_another_way():
    """A change in the last bit of a few pixels unsettles the 8-bit graph as much as another CPU does."""
    pixels, nudged = data.coffee(), data.coffee()
    nudged[100:104, 100:104] ^= 1
    here, there = (PROFILE.extract(decode(one)) for one in (pixels, nudged))
    assert 0.98 < here.vector @ there.vector < 1
    assert score_stack(PROFILE, Query(here), FeatureStack.of([there])).scores[0] > 0.97


def test_frames_of_one_scene_are_ordered_by_the_box():
    box = (500, 320, 72, 48)
    with_cat = pasted(data.coffee(), data.chelsea(), box)
    query = Query(PROFILE.extract_box(decode(with_cat), box), box)
    present, absent = scores(query, [with_cat, data.coffee()])
    assert present > absent + 0.02


def test_weights_choose_between_colour_and_content():
    cat = data.chelsea()
    shuffled = np.random.default_rng(0).permutation(cat[::10, ::10].reshape(-1, 3)).reshape(30, -1, 3)
    pictures = [cat[..., ::-1], shuffled.repeat(10, axis=0).repeat(10, axis=1)]
    features = COARSE.extract(decode(cat))
    assert scores(Query(features, weights=Weights(color=0)), pictures, COARSE).argmax() == 0
    assert scores(Query(features, weights=Weights(texture=0)), pictures, COARSE).argmax() == 1


def test_a_given_box_becomes_a_region_and_is_returned_as_it_was_given():
    pixels = pasted(data.rocket(), data.chelsea(), CORNER)
    features = PROFILE.extract(decode(pixels), [CORNER])
    assert features.kinds[-1] == "box"
    query, stack = Query(PROFILE.extract_box(decode(pixels), CORNER), CORNER), FeatureStack.of([features])
    located = PROFILE.locate(query, stack, PROFILE.similarities(query, stack), np.array([0]))
    assert located.tolist() == [list(CORNER)]


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 700), (700, 1), (30, 4000), (97, 131)])
def test_any_picture_and_box_give_sound_features(shape, flat):
    rng = np.random.default_rng(sum(shape))
    picture = decode(rng.integers(0, 1 if flat else 256, (*shape, 3), np.uint8))
    start = rng.integers(0, picture.size)
    box = (*start.tolist(), *rng.integers(1, picture.size - start, endpoint=True).tolist())
    features = COARSE.extract(picture, [box])
    assert features.weights.sum() == pytest.approx(1, abs=1e-5)
    assert np.linalg.norm(features.vectors, axis=1) == pytest.approx(1, abs=1e-4)
    assert features.sketch.shape == (COARSE.sketch_size,)

    stack, boxes = FeatureStack.of([features]), [features.boxes]
    unboxed, boxed = COARSE.extract_query(picture), COARSE.extract_box(picture, box)
    for query in (Query(features), Query(unboxed), Query(boxed, box)):
        found, similarities = score_stack(COARSE, query, stack)
        assert 0.8 < found[0] <= 1
        boxes.append(COARSE.locate(query, stack, similarities, np.array([0])))
    boxes = np.vstack(boxes)
    assert (boxes >= [0, 0, 1, 1]).all()
    assert (boxes[:, :2] + boxes[:, 2:] <= picture.size).all()


def test_more_patches_than_a_sketch_holds_still_locate():
    fine = resolve_profile("semantic:patches=900")
    stack = FeatureStack.of([fine.extract(decode(pasted(data.rocket(), data.chelsea(), CORNER)))])
    query = Query(PROFILE.extract_box(decode(data.chelsea()), CAT_FACE), CAT_FACE)
    assert is_located(fine.locate(query, stack, fine.similarities(query, stack), np.array([0]))[0], [CORNER])


def test_an_index_refuses_another_resolution(tmp_path):
    ImageIndex.open(tmp_path, profile=COARSE).close()
    with pytest.raises(ProfileError, match="patches"):
        ImageIndex.open(tmp_path, profile="semantic:patches=128")


def test_the_custom_encoder_example_runs(photos):
    example = Path(__file__).parents[2] / "examples" / "custom_encoder.py"
    command = [sys.executable, example, photos, photos / "brick.jpg"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(lines) == 5
    assert "brick.jpg" in lines[0]
