"""Relevance feedback: one score from several examples, some of them negative."""

import numpy as np

from roi_qdrant.models import Array

_REACH = 1.5  # a negative example that is this many times as far as a positive one has no effect
_FIRMNESS = 0.6
_LEAST_DISTANCE = 1e-6


def with_feedback(positive: Array, negative: Array) -> Array:
    """Both are (examples, images), in [0, 1]; there may be no negative example. Returns (images,).

    Only the ratio of an image's distances to both kinds counts against it. So a look-alike keeps its
    score when the negative example is of something else, and every profile's scale will do.
    """
    like = positive.mean(axis=0)
    if not len(negative):
        return like
    to_liked, to_unliked = (np.maximum(1 - one.max(axis=0), _LEAST_DISTANCE) for one in (positive, negative))
    doubt = np.maximum(_REACH * to_liked / to_unliked, 1) ** _FIRMNESS
    return like / (like + doubt * (1 - like))
