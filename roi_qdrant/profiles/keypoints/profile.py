"""The part itself: what it stores, and the plain ranking by colour that lets it stand alone."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from roi_qdrant.features.color_moments import color_moments, to_hsv
from roi_qdrant.features.vectors import unit
from roi_qdrant.models import Array, Box, Features, FeatureStack, Kind, Picture, Query
from roi_qdrant.profiles.base import Finalists, Lookup, Profile, Space, Vector, Verdict
from roi_qdrant.profiles.keypoints import stage
from roi_qdrant.profiles.keypoints.candidates import probes, word_vector
from roi_qdrant.profiles.keypoints.codec import KEYPOINTS, THUMBNAIL, pack_keypoints, pack_thumbnail
from roi_qdrant.profiles.keypoints.extraction import stored_keypoints
from roi_qdrant.profiles.keypoints.views import View

WORDS = "words"
HSV_BINS = (8, 3, 3)  # coarse, since they only order what is not verified
COLORS = Space(int(np.prod(HSV_BINS)))
COLOR_SAMPLES = 48  # along a side, which gives each bin some thirty


class KeypointsProfile(Profile):
    name = "keypoints"
    blob_names = (KEYPOINTS, THUMBNAIL)
    unjudged_share = stage.UNJUDGED_SHARE

    @property
    def side(self) -> int:
        return 720  # a quarter of a 12-megapixel photo's, where a paste at 2% keeps about 140 × 105 pixels

    def make_blobs(self, picture: Picture) -> dict[str, bytes]:
        keypoints = stored_keypoints(picture.pixels)
        return {
            KEYPOINTS: pack_keypoints(keypoints),
            THUMBNAIL: pack_thumbnail(picture.pixels, keypoints.size),
        }

    def vector_spaces(self) -> dict[str, Space | None]:
        return {WORDS: None}

    def make_vectors(self, blobs: Mapping[str, bytes]) -> dict[str, Vector]:
        return {WORDS: word_vector(blobs[KEYPOINTS])}

    def make_example(self, picture: Picture, box: Box | None) -> View:
        return View.of_picture(picture, box)

    def stored_example(self, blobs: Mapping[str, bytes], size: tuple[int, int]) -> View:
        return View.of_blobs(blobs, size)

    def lookups(self, example: View) -> list[Lookup]:
        asked = [probe for view in (example, example.negative) if view for probe in probes(view.matcher)]
        return [Lookup(WORDS, vector, limit) for vector, limit in asked if vector[0]]

    def judge(self, example: View, finalists: Finalists) -> dict[int, Verdict]:
        return stage.judge(example, finalists)

    @property
    def global_space(self) -> Space:
        return COLORS

    @property
    def region_space(self) -> Space:
        return COLORS

    def extract(self, picture: Picture, boxes: Sequence[Box] = ()) -> Features:
        given: tuple[Kind] = ("box",)
        return _color_features(picture, [(0, 0, *picture.size), *boxes], ("whole", *given * len(boxes)))

    def extract_box(self, picture: Picture, box: Box) -> Features:
        return _color_features(picture, [box], ("box",))

    def similarities(self, query: Query, stored: FeatureStack) -> Array:
        return (query.features.vectors @ stored.vectors.T).clip(0, 1)


def _color_features(picture: Picture, boxes: Sequence[Box], kinds: tuple[Kind, ...]) -> Features:
    """Each box's HSV histogram, as square roots, so that a dot product is the Bhattacharyya coefficient."""
    shape, count = (COLOR_SAMPLES, COLOR_SAMPLES), len(boxes)
    samples = [to_hsv(cv2.resize(picture.crop(box), shape)) for box in boxes]
    histograms = [cv2.calcHist([hsv], [0, 1, 2], None, HSV_BINS, [0, 256] * 3).ravel() for hsv in samples]
    vectors, places = unit(np.sqrt(histograms)), np.array(boxes)
    return Features(
        size=picture.size,
        vector=vectors[0],
        kinds=kinds,
        boxes=places,
        weights=np.full(count, 1 / count, np.float32),
        centroids=((places[:, :2] + places[:, 2:] / 2) / picture.size).astype(np.float32),
        colors=np.vstack([color_moments(hsv, np.array([[0, 0, *shape]])) for hsv in samples]),
        textures=np.empty((count, 0), np.float32),
        vectors=vectors,
    )
