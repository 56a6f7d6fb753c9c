"""The score of an image from those of its regions, which every profile takes from paper A."""

import numpy as np

from roi_qdrant.models import Array


def best_match(similarities: Array, starts: Array, weights: Array) -> Array:
    """Paper A's image score, s(Q, I) = Σ_i W_i · max_j s_R(Q_i, I_j), for N images at once.

    `similarities` is (Q, M): each query region against every stored region. Image n owns columns
    starts[n]:starts[n + 1], at least one. `weights` is (Q,) and sums to 1. Returns (N,).
    """
    return weights @ np.maximum.reduceat(similarities, starts[:-1], axis=1)
