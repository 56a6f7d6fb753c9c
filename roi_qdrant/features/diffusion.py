"""What a query's best matches have in common, found by diffusion among them (Zhou and others, 2004)."""

import numpy as np

from roi_qdrant.models import Array

DEPTH = 100
"""How many of the first ranking's images are read."""
FEWEST = 50
"""Among fewer, the matches cannot be told from the rest."""
_SEEDS = np.array([1, 0.5, 0.4, 0.3, 0.2], np.float32)
_NEIGHBOURS = 12
_SPREAD, _STEPS = 0.85, 8
_KEPT = 20
_PUSH = 0.7
_SAME = 0.95  # a first match this close is the query itself, which should not count twice


def common_theme(query: Array, matches: Array) -> Array:
    """From (N, D) unit vectors, best first: the group around the first few, less what all of them share.

    A lookalike that resembles the query and nothing else near it gets little say, and a match that ranks
    low but sits among the first ones gets more.
    """
    if matches[0] @ query < _SAME * (query @ query):
        matches = np.vstack([query, matches])
    cosines = matches @ matches.T
    np.fill_diagonal(cosines, 0)
    links = np.maximum(cosines, 0) * (cosines >= np.sort(cosines, axis=1)[:, -_NEIGHBOURS, None])
    links = np.minimum(links, links.T) + 0.1 * (links + links.T)  # mutual neighbours count most
    scales = (links.sum(axis=1) + 1e-6) ** -0.5
    links *= _SPREAD * scales * scales[:, None]
    heat = seeds = np.pad(_SEEDS, (0, len(matches) - len(_SEEDS)))
    for _ in range(_STEPS):
        heat = seeds + links @ heat
    trust = np.sqrt(heat) * (heat >= np.sort(heat)[-_KEPT])
    return trust / trust.sum() @ matches - _PUSH * matches.mean(axis=0)
