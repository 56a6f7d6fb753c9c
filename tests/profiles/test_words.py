"""The `words` part with its real models, on scikit-image's photos."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from skimage import data

from roi_qdrant import ImageIndex, ImageRecord, InputError, RegionFilter, Stored, Words, extract
from roi_qdrant.features.boxes import ious, to_corners
from roi_qdrant.models import FeatureStack
from roi_qdrant.profiles.words import WordsProfile

HELMET, CUP = (275, 340, 237, 172), (170, 15, 242, 290)
CATS = (20, 30, 300, 200), (440, 330, 300, 200)


def two_cats():
    canvas = np.full((560, 760, 3), 255, np.uint8)
    for (x, y, width, height), cat in zip(CATS, (data.chelsea(), data.chelsea()[:, ::-1]), strict=True):
        canvas[y : y + height, x : x + width] = cv2.resize(cat, (width, height))
    return canvas


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    photos = {name: getattr(data, name)() for name in ("astronaut", "coffee", "rocket", "brick")}
    records = [ImageRecord(pixels, name) for name, pixels in (photos | {"cats": two_cats()}).items()]
    with ImageIndex.open(tmp_path_factory.mktemp("words"), profile="words") as index:
        assert not index.ingest(records, workers=0).failed
        yield index


def iou(box, other):
    return ious(*(to_corners([one], (1, 1)) for one in (box, other))).item()


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("cat", "cats"),
        ("a brick wall", "brick"),
        ("Eine Tasse Kaffee", "coffee"),
        ("两只猫", "cats"),
        (
            "a smiling woman in an orange suit who sits for her portrait beside a flag and a model",
            "astronaut",
        ),
    ],
)
def test_names_sentences_and_other_languages_find_their_photo(index, text, wanted):
    first, second = index.search(Words(text), limit=2)
    assert first.id == wanted
    assert first.score > second.score + 0.1


@pytest.mark.parametrize(
    ("text", "wanted", "box"),
    [("helmet", "astronaut", HELMET), ("cup", "coffee", CUP), ("头盔", "astronaut", HELMET)],
)
def test_the_box_goes_around_the_thing(index, text, wanted, box):
    [hit] = index.search(Words(text), limit=1)
    assert hit.id == wanted
    assert iou(hit.box, box) > 0.6


def test_every_occurrence_is_boxed(index):
    hit, *others = index.search(Words("cat"))
    assert {len(other.boxes) for other in others} == {1}
    assert [iou(*pair) > 0.6 for pair in zip(sorted(hit.boxes), CATS, strict=True)] == [True, True]


def test_each_object_of_a_query_is_found(index):
    found = index.search_objects(two_cats(), limit=1)
    assert all(any(iou(box, cat) > 0.6 and hits[0].id == "cats" for box, hits in found) for cat in CATS)


def test_one_threshold_tells_what_is_not_there(index):
    for text in ("a giraffe", "a red bicycle", "a plate of sushi"):
        assert index.search(Words(text), min_score=0.4) == []
    for text in ("a cup of coffee", "a brick wall"):
        assert len(index.search(Words(text), min_score=0.5)) == 1


def test_a_region_filter_keeps_the_box_inside_it(index):
    [hit] = index.search(Words("cat"), limit=1, regions=RegionFilter(within=(0.5, 0.5, 0.5, 0.5)))
    assert hit.id == "cats"
    assert iou(hit.box, CATS[1]) > 0.6


def test_it_also_searches_by_picture_and_by_box(index):
    assert index.search(data.chelsea())[0].id == "cats"
    assert index.search(Stored("rocket"))[0].id == "rocket"
    assert index.search(data.coffee(), box=CUP)[0].id == "coffee"


def test_a_score_does_not_depend_on_the_other_images(index):
    profile, features = WordsProfile(), extract(data.coffee(), profile="words")
    other = replace(features, vectors=-features.vectors, vector=-features.vector)
    query, count = profile.describe_words("spoon"), len(features.kinds)
    alone, beside = (
        profile.similarities(query, FeatureStack.of(one)) for one in ([features], [features, other])
    )
    assert beside[:, :count] == pytest.approx(alone, abs=1e-5)
    assert count <= 24


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 3000, 3)])
def test_a_blank_picture_of_any_shape_is_described(shape):
    features = extract(np.zeros(shape, np.uint8), profile="words:patches=64")
    assert np.isfinite(features.vectors).all()
    assert (features.boxes[:, :2] + features.boxes[:, 2:] <= features.size).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [(" \n", "give some words"), ("caf\udcff", "not valid Unicode"), ("a dog, " * 30, "tokens long")],
)
def test_words_that_cannot_be_read_are_refused(index, text, message):
    with pytest.raises(InputError, match=message):
        index.search(Words(text))


@pytest.mark.parametrize(
    ("call", "loaded"),
    [
        ("describe_words('a dog')", "text.onnx text.onnx"),
        ("extract(Picture(numpy.zeros((9, 9, 3), 'u1'), (9, 9)))", "image.onnx image.onnx pooling.onnx"),
    ],
)
def test_each_job_loads_its_own_towers_and_no_download_client(index, call, loaded):
    code = f"""
import sys, numpy
from roi_qdrant.encoders import runtime
from roi_qdrant.models import Picture
from roi_qdrant.profiles.words import WordsProfile
load = runtime.load
runtime.load = lambda graph, providers: print(graph.name) or load(graph, providers)
WordsProfile().{call}
print(*{{"huggingface_hub", "onnx"}} & {{*sys.modules}})
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == loaded.split(), done.stderr
