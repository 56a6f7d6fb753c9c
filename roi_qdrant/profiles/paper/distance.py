"""Paper B's distance between two vectors (Huang and Jin 2011)."""

import numpy as np

from roi_qdrant.models import Array


def attention_distances(vector: Array, others: Array, mean_count: int, alpha: float) -> Array:
    """α·‖Δmeans‖ + (1 − α)·‖Δdeviations‖ to each of (N, G) others, whose first `mean_count` are the means."""
    means, deviations = np.split(others - vector, [mean_count], axis=1)
    return alpha * np.sqrt(np.vecdot(means, means)) + (1 - alpha) * np.sqrt(np.vecdot(deviations, deviations))
