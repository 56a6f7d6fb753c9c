"""Words against stored regions: how sure it is that a picture shows them, and where."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from roi_qdrant.encoders.siglip import LOGIT_SCALE, WIDTH
from roi_qdrant.features.boxes import distinct
from roi_qdrant.models import KINDS, Array, Box, FeatureStack, Query

GLOBAL_SHARE = 0.35
_EVEN_ODDS, _SOFTNESS = 12.0, 4.0  # logits
_VIEW_IN_PLACING = 0.3  # SigLIP's tokens place things badly, so they settle only what OWL-ViT leaves open
_UNNAMED = {"roi": 0.0, "whole": -3.0, "box": -2.0, "part": -12.0, "tile": 0.0}
"""What a region's kind adds in placing. A topic may be scattered, so its bounds come last."""
_FURTHER_LEAST, _FURTHER_GAP, _MOST_SHARED = 0.5, 3.0, 0.6


@dataclass(frozen=True, eq=False)
class Phrase(Query):
    """A query in words. Its one region holds the vectors of both text towers."""


class Logits(NamedTuple):
    views: Array  # (M,) SigLIP's
    names: Array  # (M,) OWL-ViT's, where 0 is doubtful


def logits(phrase: Query, vectors: Array) -> Logits:
    both = np.zeros((vectors.shape[1], 2), np.float32)
    both[:WIDTH, 0], both[WIDTH:, 1] = (
        LOGIT_SCALE * phrase.features.vector,
        phrase.features.vectors[0, WIDTH:],
    )
    return Logits(*(vectors @ both).T)


def similarities(phrase: Query, stored: FeatureStack) -> Array:
    """(M,): an image's score for its best place, and less for each other region."""
    views, names = logits(phrase, stored.vectors)
    starts, owners = stored.starts[:-1], stored.owners
    named = np.where(stored.kinds == KINDS.index("roi"), names, -np.inf)
    evidence = (
        GLOBAL_SHARE * LOGIT_SCALE * (stored.global_vectors @ phrase.features.vector)
        + (1 - GLOBAL_SHARE) * np.maximum.reduceat(views, starts)
        # OWL-ViT knows fewer things, so it can speak for a picture but not against one.
        + np.logaddexp(0, np.maximum.reduceat(named, starts))
    )
    placing = names + _VIEW_IN_PLACING * views + np.array([_UNNAMED[kind] for kind in KINDS])[stored.kinds]
    behind = np.maximum.reduceat(placing, starts)[owners] - placing
    return 1 / (1 + np.exp((_EVEN_ODDS - evidence[owners] + behind) / _SOFTNESS))


def further_boxes(phrase: Query, stored: FeatureStack, rows: slice, order: Array) -> list[Box]:
    """The other things in one image that go by the name. `order` is that of its rows, best first."""
    names, kinds = logits(phrase, stored.vectors[rows]).names, stored.kinds[rows]
    sure = (kinds == KINDS.index("roi")) & (names >= max(_FURTHER_LEAST, names[order[0]] - _FURTHER_GAP))
    boxes = [*map(tuple, stored.boxes[rows][[order[0], *order[1:][sure[order[1:]]]]].tolist())]
    return [boxes[place] for place in distinct(boxes, _MOST_SHARED)[1:]]
