"""Paper A's similarity of two regions (Wang, Yang and Hu 2006).

Each similarity takes (Q, 16) and (M, 16) descriptors, and gives (Q, M) in [0, 1].
The score of two images, Σ_i W_i · max_j s_R(Q_i, I_j), is `best_match`, which every profile shares.
"""

import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.paper.descriptor import COLOR, POSITION, TEXTURE

Aspects = tuple[float, float, float]
"""One number each for colour, texture and position."""


def region_similarity(query: Array, stored: Array, sigmas: Aspects, weights: Aspects) -> Array:
    """s_R = w_C s_C + w_T s_T + w_O s_O"""
    stored = np.asfortranarray(stored)  # a kernel then reads long columns, not rows of a few numbers
    total = weights[0] * color_kernel(query, stored, sigmas[0])
    total += weights[1] * texture_kernel(query, stored, sigmas[1])
    total += weights[2] * position_kernel(query, stored, sigmas[2])
    return np.minimum(total, 1, dtype=np.float32)


def color_kernel(query: Array, stored: Array, sigma: float) -> Array:
    """s_C = exp(−|ΔC|² / (6 σ_C²))"""
    return np.exp(_squared_distances(query, stored, COLOR) / (-6 * sigma**2))


def texture_kernel(query: Array, stored: Array, sigma: float) -> Array:
    """s_T = exp(−|ΔT|² / (7 σ_T²)), with 7 as printed, although there are 8 terms."""
    return np.exp(_squared_distances(query, stored, TEXTURE) / (-7 * sigma**2))


def position_kernel(query: Array, stored: Array, sigma: float) -> Array:
    """s_O = exp(−|ΔO|² / (2 σ_O²))"""
    return np.exp(_squared_distances(query, stored, POSITION) / (-2 * sigma**2))


def _squared_distances(query: Array, stored: Array, aspect: slice) -> Array:
    differences = query[:, aspect, None] - stored.T[aspect]
    return np.einsum("qam,qam->qm", differences, differences)
