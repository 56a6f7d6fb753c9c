"""Where the `semantic` profile says that a query matched."""

import numpy as np

from roi_qdrant.features.boxes import to_boxes
from roi_qdrant.models import KINDS, Array, Features, FeatureStack
from roi_qdrant.profiles.semantic.objects import hot_spot
from roi_qdrant.profiles.semantic.queries import thing_share
from roi_qdrant.profiles.semantic.regions import unpack_labels

LEAST_SOURCE_FIT = 0.8
"""The parts of a crop fit the picture that it was cut from at least this well."""

_MATCH_LEVEL = 0.66
_SURE_FIT = 0.95
_RIVAL, _SOURCE_MISFIT = 5, 0.65
_SAMPLES = (np.arange(8) + 0.5) / 8
_SCALES = np.geomspace(0.25, 1, 13)[::-1]
_OFFSETS = np.linspace(0, 1, 11)


def part_fits(query: Features, stored: FeatureStack, similarities: Array) -> Array:
    """(N,): how well each image holds all the parts of a picture, which count by their areas."""
    areas = np.bincount(unpack_labels(query.sketch).ravel())
    return areas / areas.sum() @ np.maximum.reduceat(similarities[1 : 1 + len(areas)], stored.starts[:-1], 1)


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


def align(labels: Array, target: Array, similarities: Array, aspect: float) -> Array:
    """(left, top, right, bottom) in [0, 1] of the window of `target` whose segments best match `labels`.

    Both are 2-D label maps, and `similarities[a, b]` compares segment a of the first with b of the second.
    `aspect` is the window's width over its height, each as a share of the target's.
    """
    extents = _SCALES[:, None] * np.minimum([aspect, 1 / aspect], 1)  # (scale, axis)
    starts = (1 - extents[..., None]) * _OFFSETS  # (scale, axis, offset)
    points = starts[..., None] + extents[..., None, None] * _SAMPLES
    columns, rows = ((points[:, axis] * target.shape[1 - axis]).astype(np.intp) for axis in (0, 1))
    samples = labels[np.ix_(*((_SAMPLES * length).astype(np.intp) for length in labels.shape))]
    # One table of each sample point against each patch, summed first down a window's rows, then across.
    table = similarities[samples][..., target]
    steps = np.arange(len(_SAMPLES))
    strips = table[steps, :, rows].sum(axis=2)  # (scale, top, sample column, target column)
    scales = np.arange(len(_SCALES))[:, None, None]
    scores = strips[scales, :, steps, columns].sum(axis=2)  # (scale, left, top)
    scale, left, top = np.unravel_index(scores.argmax(), scores.shape)
    corner = np.array([starts[scale, 0, left], starts[scale, 1, top]])
    return np.concatenate([corner, corner + extents[scale]])


def _window(query: Features, stored: FeatureStack, similarities: Array, image: int) -> Array:
    (width, height), size = query.size, stored.sizes[image]
    labels, target = unpack_labels(query.sketch), unpack_labels(stored.sketches[image])
    parts = similarities[1:, stored.rows(image)][:, 1:]
    return to_boxes(align(labels, target, parts, width / height * size[1] / size[0]), size, nearest=True)


def _spot(stored: FeatureStack, similarities: Array, image: int) -> Array:
    """Given the (M,) similarities of one region. An image's regions are its main object, parts, boxes."""
    rows = stored.rows(image)
    best = rows.start + similarities[rows].argmax()
    if KINDS[stored.kinds[best]] == "box":
        return stored.boxes[best]
    heat = similarities[rows][1:][unpack_labels(stored.sketches[image])]
    return to_boxes(hot_spot(heat, _MATCH_LEVEL), stored.sizes[image], nearest=True)
