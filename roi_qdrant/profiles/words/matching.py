"""Words against stored regions: how sure it is that a picture shows them, and where."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from roi_qdrant.encoders.siglip import LOGIT_SCALE, WIDTH
from roi_qdrant.features.boxes import shared_share
from roi_qdrant.features.vectors import unit
from roi_qdrant.models import KINDS, Array, Box, FeatureStack, Query

GLOBAL_SHARE, NAME_WEIGHT = 0.3, 1.25
_EVEN_ODDS, _SOFTNESS = 13.0, 4.0  # of the evidence, in SigLIP's logits
_VIEW_IN_PLACING = 0.2  # SigLIP's tokens place things badly, so they settle only what OWL-ViT leaves open
# A topic may be scattered, so its bounds are the last choice as a box.
_HANDICAPS = np.array([{"whole": 3, "box": 2, "part": 12}.get(kind, 0) for kind in KINDS], np.float32)
_THING = KINDS.index("roi")

# How far a further occurrence may fall behind the first: more if that is sure, and if the two look alike.
_GAP, _GAP_IF_SURE, _GAP_IF_ALIKE, _USUAL_LIKENESS = 1.5, 0.25, 6.0, 0.7
_NESTED = 0.8  # of the smaller box; it is then often a part of the thing, or a group of them
_LEAST_NAME = -3.0


@dataclass(frozen=True, eq=False)
class Phrase(Query):
    """A query in words. Its one region holds the vectors of both text towers."""


class Logits(NamedTuple):
    """Each is (M,), for as many stored regions."""

    views: Array  # SigLIP's
    names: Array  # OWL-ViT's, where 0 is doubtful
    placing: Array  # the higher, the better a box for the phrase


def logits(phrase: Query, vectors: Array, kinds: Array) -> Logits:
    asked = phrase.features.vectors[0]
    views, names = LOGIT_SCALE * (vectors[:, :WIDTH] @ asked[:WIDTH]), vectors[:, WIDTH:] @ asked[WIDTH:]
    placing = names + _VIEW_IN_PLACING * views - _HANDICAPS[kinds]
    return Logits(views, np.where(kinds == _THING, names, -np.inf), placing)


def similarities(phrase: Query, stored: FeatureStack) -> Array:
    """(M,): an image's score for its best place, and less for each other region."""
    found = logits(phrase, stored.vectors, stored.kinds)
    view, name, place = (np.maximum.reduceat(one, stored.starts[:-1]) for one in found)
    overall = LOGIT_SCALE * (stored.global_vectors @ phrase.features.vector)
    # OWL-ViT knows fewer things, so it can speak for a picture but not against one.
    evidence = view + GLOBAL_SHARE * (overall - view) + NAME_WEIGHT * np.logaddexp(0, name)
    odds = (evidence - place)[stored.owners] + found.placing - _EVEN_ODDS
    return 1 / (1 + np.exp(-odds / _SOFTNESS))


def further_boxes(phrase: Query, stored: FeatureStack, image: int) -> list[Box]:
    """The things after the first in one image that go by the name, best first."""
    rows = stored.rows(image)
    _, names, placing = logits(phrase, stored.vectors[rows], stored.kinds[rows])
    first, *others = np.argsort(-placing, kind="stable").tolist()
    boxes, looks = [*map(tuple, stored.boxes[rows].tolist())], unit(stored.vectors[rows, WIDTH:-1])
    gaps = (
        _GAP + _GAP_IF_SURE * max(names[first], 0) + _GAP_IF_ALIKE * (looks @ looks[first] - _USUAL_LIKENESS)
    )
    kept = [boxes[first]]
    for one in others:
        nested = any(shared_share(boxes[one], box) > _NESTED for box in kept)
        if names[one] > _LEAST_NAME and placing[first] - placing[one] + nested < gaps[one]:
            kept.append(boxes[one])
    return kept[1:]
