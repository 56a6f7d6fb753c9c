"""An answer for each thing in a query."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.features.boxes import distinct, to_boxes
from roi_qdrant.filters.tree import Filter
from roi_qdrant.images.decode import ImageSource, decode
from roi_qdrant.models import Array, Box, Query
from roi_qdrant.profiles.library import Library
from roi_qdrant.search.candidates import Indexed
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.scoring import Intent, Likeness, RegionFilter

MAX_OBJECTS = 20
_SPARE = 3  # more things are tried than asked for, so that those which the index knows can go first
_WHOLE = 0.8  # a hit that covers this share of the query is the scene, and no thing in it
_LEAST_SIDE = 12  # pixels
_GLANCE_DEPTH, _MAIN_OBJECTS = 2, RegionFilter(kinds=("roi", "box"))


class ObjectHits(NamedTuple):
    box: Box  # in the query
    hits: list[Hit]


def object_boxes(
    library: Library, image: ImageSource, filter: Filter | None, verified: Sequence[Hit], most: int
) -> list[Box]:
    """`verified` are the whole image's hits: where one lies is an object, however little it stands out."""
    finders = library.extractor.finders_of_objects
    picture = decode(image, 2 * max(finder.side for finder in finders.values()))
    boxes = [box for hit in verified if (box := _place_in_query(hit, picture.size))]
    proposed = [
        finder.find_objects(picture, partial(_familiarity, library, name, filter))
        for name, finder in finders.items()
    ]
    boxes += [box for rank in zip_longest(*proposed) for box in rank if box and min(box[2:]) >= _LEAST_SIDE]
    return [boxes[place] for place in distinct(boxes)][: most + _SPARE] or [(0, 0, *picture.size)]


def search_each(boxes: Sequence[Box], search: Callable[[Box], list[Hit]], most: int) -> list[ObjectHits]:
    found = [ObjectHits(box, search(box)) for box in boxes]
    return _varied(sorted(found, key=lambda one: -one.hits[0].score if one.hits else 0), most)


def _varied(found: list[ObjectHits], most: int) -> list[ObjectHits]:
    """A second pack of one product gives way to another product, if there is no room for both."""
    firsts = [one.hits[0].id if one.hits else None for one in found]
    kept = sorted(range(len(found)), key=lambda place: firsts[place] in firsts[:place])[:most]
    return [found[place] for place in sorted(kept)]


def _familiarity(library: Library, part: str, filter: Filter | None, queries: Sequence[Query]) -> Array:
    intent, source = (
        Intent(tuple(replace(one, part=part) for one in queries)),
        Indexed(library, [part], filter),
    )
    source.add_similar(intent, _GLANCE_DEPTH, 1)
    if (pool := source.pool()) is None:
        return np.zeros(len(queries))
    return Likeness(library.parts, intent, pool.stacks, _MAIN_OBJECTS).positive.max(axis=1)


def _place_in_query(hit: Hit, size: tuple[int, int]) -> Box | None:
    assert hit.outline and hit.box
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    back = cv2.getPerspectiveTransform(np.array(hit.outline, np.float32), square)
    corners = cv2.perspectiveTransform((square * hit.box[2:] + hit.box[:2])[None], back)[0].clip(0, 1)
    low, high = corners.min(axis=0), corners.max(axis=0)
    if not 0 < (high - low).prod() < _WHOLE:
        return None
    x, y, width, height = to_boxes(np.r_[low, high], size).tolist()
    return x, y, width, height
