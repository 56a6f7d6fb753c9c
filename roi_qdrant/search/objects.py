"""An answer for each thing in a query."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.features.boxes import distinct, to_boxes
from roi_qdrant.images.decode import ImageSource, decode
from roi_qdrant.models import Box
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.search.hits import Hit

MAX_OBJECTS = 20
_SPARE = 3  # more things are tried than asked for, so that those which the index knows can go first
_WHOLE = 0.8  # a hit that covers this share of the query is the scene, and no thing in it
_LEAST_SIDE = 12  # pixels


class ObjectHits(NamedTuple):
    box: Box  # in the query
    hits: list[Hit]


def search_each(
    parts: Parts, image: ImageSource, verified: Sequence[Hit], search: Callable[[Box], list[Hit]], most: int
) -> list[ObjectHits]:
    """`verified` are the whole image's hits: where one lies is an object, however little it stands out."""
    finder = parts.finder_of_objects
    picture = decode(image, 2 * finder.side)
    shown = [box for hit in verified if (box := _place_in_query(hit, picture.size))]
    boxes = [box for box in shown + finder.find_objects(picture) if min(box[2:]) >= _LEAST_SIDE]
    boxes = [boxes[place] for place in distinct(boxes)][: most + _SPARE] or [(0, 0, *picture.size)]
    found = [ObjectHits(box, search(box)) for box in boxes]
    return _varied(sorted(found, key=lambda one: -one.hits[0].score if one.hits else 0), most)


def _varied(found: list[ObjectHits], most: int) -> list[ObjectHits]:
    """A second pack of one product gives way to another product, if there is no room for both."""
    firsts = [one.hits[0].id if one.hits else None for one in found]
    kept = sorted(range(len(found)), key=lambda place: firsts[place] in firsts[:place])[:most]
    return [found[place] for place in sorted(kept)]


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
