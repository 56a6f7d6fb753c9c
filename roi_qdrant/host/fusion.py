"""Blend another system's ranking with ours. Both take best-first host scores, and NaN where we have none."""

import numpy as np

from roi_qdrant.models import Array

RRF_CONSTANT = 60


def weighted_fusion(host: Array, ours: Array, share: float) -> Array:
    """Standardise both over the candidates, mix, and squash into [0, 1].

    A candidate that we have not indexed gets the host's opinion twice, so it keeps about its place.
    """
    known = ~np.isnan(ours)
    host = _standardise(host)
    region = host.copy()
    if known.sum() > 1:
        region[known] = _standardise(ours[known])
    return 1 / (1 + np.exp(-((1 - share) * host + share * region)))


def rank_fusion(host: Array, ours: Array, share: float) -> Array:
    """Weighted reciprocal rank, scaled so that first in both lists is 1."""
    known = ~np.isnan(ours)
    host_ranks = _ranks(host)
    ranks = host_ranks.copy()
    # Indexed candidates trade places among themselves.
    ranks[known] = np.sort(host_ranks[known])[_ranks(ours[known])]
    return RRF_CONSTANT * ((1 - share) / (RRF_CONSTANT + host_ranks) + share / (RRF_CONSTANT + ranks))


def scores_from_ranks(count: int) -> Array:
    """Stand-in scores for a bare ranking. Like real ones, they fall fastest at the top."""
    return -np.log(np.arange(count) + 5.0)


def _standardise(scores: Array) -> Array:
    scores = scores / max(np.abs(scores).max(), 1e-300)
    deviation = scores.std()
    return (scores - scores.mean()) / deviation if deviation > 1e-9 else np.zeros_like(scores)


def _ranks(scores: Array) -> Array:
    return np.argsort(np.argsort(-scores, kind="stable"))
