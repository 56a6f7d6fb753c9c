"""Rocchio's query update (1971), with a first ranking standing in for a person's judgements."""

import numpy as np

from roi_qdrant.features.token_pooling import unit
from roi_qdrant.models import Array

DEPTH = 100
"""How many of the first ranking's images are read."""
_FEWEST = 40
_LEAST_COSINE = 0.4
_MARGIN = 0.15
_DOUBT = 0.3
_PULL, _PUSH = 3.0, 2.25


def rocchio(query: Array, matches: Array) -> Array | None:
    """Move a unit vector toward its clear matches and away from the near misses. None if none is clear.

    `matches` is (N, D) unit vectors, best first. A match is clear only when it stands well above the last
    ones, so a query for something rare is not dragged toward whatever came next.
    """
    if len(matches) < _FEWEST:
        return None
    cosines = matches @ query
    head, tail = np.s_[: len(matches) * 2 // 5], np.s_[len(matches) // 2 :]
    trust = np.maximum(cosines[head] - max(cosines[-10:].mean() + _MARGIN, _LEAST_COSINE), 0)
    if not trust.any():
        return None
    trust /= trust.sum() + _DOUBT
    return unit(query + trust @ (_PULL * matches[head] - _PUSH * matches[tail].mean(axis=0)))
