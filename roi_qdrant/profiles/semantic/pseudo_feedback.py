"""A better query vector from a first ranking, which stands in for a person's judgements.

Relevance spreads from the query along the graph of the matches' nearest neighbours (manifold ranking: Zhou
et al. 2003), so a match counts when it belongs to the query's own cluster, not when it merely came next.
A ridge regression then turns that relevance back into one vector, which Qdrant can search with.
"""

import cv2
import numpy as np

from roi_qdrant.features.vectors import spread
from roi_qdrant.models import Array

DEPTH = 200
"""How many of the first ranking's images are read."""
FEWEST = 40
"""Fewer are too few to learn from."""
_NEIGHBOURS, _SEEDS = 5, 3
_SHARPNESS = 4
_STEPS, _DECAY = 20, 0.95
_RIDGE = 25.0
_LEAK = 0.1  # relevance drains through weak links, so a query for something absent stays as it was


def refine(query: Array, matches: Array, gains: Array) -> Array:
    """The new vector, from `query` and (N, D) `matches`, best first.

    Two vectors' cosine is `a @ (gains * b)`. By that measure all have length 1, and so has the result.
    """
    points = np.vstack([query, matches])
    weighed = points * np.sqrt(gains)
    cosines = weighed @ weighed.T
    ridged = cosines + _RIDGE * np.eye(len(points), dtype=cosines.dtype)
    coefficients = cv2.solve(ridged, _relevance(cosines)[:, None], flags=cv2.DECOMP_CHOLESKY)[1][:, 0]
    length = np.sqrt(max(coefficients @ cosines @ coefficients, 1e-12))
    return (coefficients / length).astype(np.float32) @ points


def _relevance(cosines: Array) -> Array:
    """Each point's relevance to the first one, given the cosines of all pairs."""
    links = np.maximum(cosines, 0) ** _SHARPNESS
    seeds = np.where(np.arange(len(links)) < _SEEDS, links[0], 0)
    np.fill_diagonal(links, 0)
    near = links >= np.partition(links, -_NEIGHBOURS, axis=1)[:, -_NEIGHBOURS, None]
    links *= near | near.T
    relevance, scales = spread(seeds, links, _DECAY, _STEPS, _LEAK)
    return relevance * scales
