"""The exact score of many images for one query, in one pass."""

from typing import NamedTuple

import numpy as np

from roi_qdrant.models import Array, FeatureStack, Query
from roi_qdrant.profiles import Profile
from roi_qdrant.ranking.best_match import best_match


class Scored(NamedTuple):
    scores: Array  # (N,)
    similarities: Array  # (Q, M)


def score_stack(profile: Profile, query: Query, stack: FeatureStack, allowed: Array | None = None) -> Scored:
    """`allowed` is (M,): only these stored regions may match."""
    similarities = profile.similarities(query, stack)
    if allowed is not None:
        similarities = similarities * allowed
    scores = profile.image_scores(
        query, stack, best_match(similarities, stack.starts, query.features.weights)
    )
    return Scored(np.clip(scores, 0, 1), similarities)
