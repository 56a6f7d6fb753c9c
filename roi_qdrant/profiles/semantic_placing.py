"""Where the `semantic` profile says that a query matched."""

import numpy as np

from roi_qdrant.features.label_alignment import align
from roi_qdrant.features.token_objects import hot_spot
from roi_qdrant.models import KINDS, Array, Features, FeatureStack
from roi_qdrant.profiles.semantic_queries import thing_share
from roi_qdrant.profiles.semantic_regions import to_boxes, unpack_labels
from roi_qdrant.ranking.best_match import best_match

LEAST_SOURCE_FIT = 0.8
"""The parts of a crop fit the picture that it was cut from at least this well."""

_MATCH_LEVEL = 0.66
_SURE_FIT = 0.95
_RIVAL, _SOURCE_MISFIT = 5, 0.65


def part_fits(query: Features, stored: FeatureStack, similarities: Array) -> Array:
    """(N,): how well each image holds all the parts of a picture, which count by their areas."""
    areas = np.bincount(unpack_labels(query.sketch).ravel())
    return best_match(similarities[1 : 1 + len(areas)], stored.starts, areas / areas.sum())


def place(query: Features, stored: FeatureStack, similarities: Array, images: Array) -> Array:
    """(len(images), 4): a picture's window in an image that it was cut from, and elsewhere its subject."""
    is_source = np.zeros(len(stored), bool)
    if len(query.kinds) > 1:
        fits = part_fits(query, stored, similarities)
        is_source = fits >= source_fit(fits)
    subject = similarities[-1 if thing_share(query) else 0]
    boxes = [
        _window(query, stored, similarities, image) if is_source[image] else _spot(stored, subject, image)
        for image in images
    ]
    return np.array(boxes, int).reshape(-1, 4)


def source_fit(fits: Array) -> float:
    """The least fit of a source. Look-alikes can fit as well, but they come in crowds, and it stands out."""
    rival = np.sort(fits)[-1 - _RIVAL] if len(fits) > _RIVAL else 0
    return float(np.clip(1 - _SOURCE_MISFIT * (1 - rival), LEAST_SOURCE_FIT, _SURE_FIT))


def _window(query: Features, stored: FeatureStack, similarities: Array, image: int) -> Array:
    (width, height), size = query.size, stored.sizes[image]
    labels, target = unpack_labels(query.sketch), unpack_labels(stored.sketches[image])
    parts = similarities[1:, stored.rows(image)][:, 1:]
    return to_boxes(align(labels, target, parts, width / height * size[1] / size[0]), size)


def _spot(stored: FeatureStack, similarities: Array, image: int) -> Array:
    """Given the (M,) similarities of one region. An image's regions are its main object, parts, boxes."""
    rows = stored.rows(image)
    best = rows.start + similarities[rows].argmax()
    if KINDS[stored.kinds[best]] == "box":
        return stored.boxes[best]
    heat = similarities[rows][1:][unpack_labels(stored.sketches[image])]
    return to_boxes(hot_spot(heat, _MATCH_LEVEL), stored.sizes[image])
