"""What a query's nearest neighbours have in common, by diffusion among them (Zhou and others, 2004).

Every cut is soft, so that an approximate search that misses a neighbour gets nearly the same answer.
"""

import numpy as np

from roi_qdrant.features.vectors import spread
from roi_qdrant.models import Array

DEPTH = 100
"""How many neighbours are read."""
FEWEST = 50
"""Among fewer, the matches cannot be told from the rest."""
_SEEDS, _LINKS, _KEPT = 14, 24, 40
_SPREAD, _STEPS = 0.85, 8
_PUSH = 0.7
_SAME = 0.95  # a neighbour this close is the query itself, which should not count twice


def common_theme(query: Array, nearest: Array) -> Array:
    """From (N, D) unit vectors, nearest first: the group around the first few, less what all of them share.

    A lookalike that resembles the query and nothing else near it gets little say, and a match that ranks
    low but sits among the first ones gets more.
    """
    vectors = np.vstack([query, nearest[int(nearest[0] @ query > _SAME * (query @ query)) :]])
    cosines = vectors @ vectors.T
    seeds = np.maximum(cosines[0] - cosines[0, _SEEDS], 0)
    seeds[0] = 1.5 * seeds[1]
    np.fill_diagonal(cosines, 0)
    links = np.maximum(cosines - np.sort(cosines, axis=1)[:, -_LINKS, None], 0)
    links = np.minimum(links, links.T) + 0.1 * (links + links.T)  # mutual neighbours count most
    heat, _ = spread(seeds, links, _SPREAD, _STEPS, leak=1e-6)
    trust = np.maximum(np.sqrt(heat) - np.sqrt(np.sort(heat)[-_KEPT]), 0)
    if not trust.any():  # the first ones are all copies of one picture
        return nearest[0]
    return trust / trust.sum() @ vectors - _PUSH * vectors.mean(axis=0)
