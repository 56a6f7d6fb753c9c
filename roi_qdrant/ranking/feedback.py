"""Relevance feedback: one score from several examples, some of them negative."""

import numpy as np

from roi_qdrant.models import Array

_NEGATIVE_WEIGHT = 0.5


def with_feedback(positive: Array, negative: Array) -> Array:
    """Both are (examples, images), in [0, 1]; there may be no negative example. Returns (images,)."""
    like = positive.mean(axis=0)
    if not len(negative):
        return like
    unlike = negative.max(axis=0)
    scores = (like + _NEGATIVE_WEIGHT * (1 - unlike)) / (1 + _NEGATIVE_WEIGHT)
    # An image nearer to a negative example than to any positive one goes behind the rest.
    return np.where(unlike > positive.max(axis=0), scores / 2, scores)
