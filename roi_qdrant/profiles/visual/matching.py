"""How the `visual` profile scores a query, and improves it from its first matches."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from roi_qdrant.features.vectors import spread
from roi_qdrant.models import Array, FeatureStack, Query, Weights
from roi_qdrant.profiles.base import Probe
from roi_qdrant.profiles.visual.descriptor import Level, balance, scale_aspects, size_of
from roi_qdrant.profiles.visual.placing import overlooked_source

_DEFAULT_WEIGHTS = (1, 1, 0)
_GLOBAL_SHARE = 0.7
_HINT_SHARE = 0.8
_QUERY_IN_THEME = {"global": 0.0, "region": 0.3}
_SOURCE_LEAD = 0.01
# Of a theme.
DEPTH = 100
"""How many neighbours are read."""
FEWEST = 50
"""Among fewer, the matches cannot be told from the rest."""
_SEEDS, _LINKS, _KEPT = 14, 24, 40
_SPREAD, _STEPS = 0.85, 8
_PUSH = 0.7
_SAME = 0.95  # a neighbour this close is the query itself, which should not count twice


@dataclass(frozen=True, eq=False)
class Expanded(Query):
    """A query with hints, which can only raise a score: region vectors if it has a box, else global ones.

    The first is what its best matches have in common, and the second keeps the very best in front.
    A third lifts the picture that the query was cut from, if that did not come first.
    """

    hints: Array = field(kw_only=True)


def region_similarities(query: Query, stored: FeatureStack) -> Array:
    similarities = _scores(query, "region", query.features.vectors, stored.vectors)
    if position := _shares(query)[2]:
        distances = np.square(query.features.centroids[:, None] - stored.centroids).sum(axis=2)
        similarities += position * (np.exp(-2 * distances) - similarities)
    return similarities if query.box is None else _with_hints(query, "region", similarities, stored.vectors)


def region_share(query: Query) -> float:
    # The global vector knows nothing of position, so it gives way as position counts for more.
    return 1.0 if query.box is not None else 1 - _GLOBAL_SHARE * (1 - _shares(query)[2])


def image_scores(query: Query, stored: FeatureStack, best_match: Array) -> Array:
    if query.box is not None:
        return best_match
    overall = _scores(query, "global", query.features.vector, stored.global_vectors)
    scores = best_match + (1 - region_share(query)) * (overall - best_match)
    # The picture may be a small part of a stored one. A bare cosine is below the score that
    # it would make, so only a very close region counts.
    closest = np.maximum.reduceat(stored.vectors @ _as_a_part(query), stored.starts[:-1])
    scores = np.maximum(scores, (1 - _shares(query)[2]) * closest)
    return _with_hints(query, "global", scores, stored.global_vectors)


def expand(query: Query, stored: FeatureStack, similarities: Array, scores: Array) -> Query | None:
    allowed = np.flatnonzero(scores > 0)
    if len(allowed) < FEWEST or _shares(query)[2]:  # a theme has no position
        return None
    level, own = _own_vector(query)
    if query.box is None:
        vectors = stored.global_vectors
    else:
        best = np.maximum.reduceat(similarities[0], stored.starts[:-1])
        rows = np.flatnonzero(similarities[0] == best[stored.owners])
        vectors = stored.vectors[rows[np.searchsorted(rows, stored.starts[:-1])]]
    # Neighbours go by the vector that Qdrant is asked for, so that its answer holds them all.
    sought = _weighed(query, level, own)
    nearest = vectors[allowed[np.argsort(-(vectors @ sought)[allowed], kind="stable")[:DEPTH]]]
    theme = common_theme(sought, _weighed(query, level, nearest))
    theme = balance(level, theme + _QUERY_IN_THEME[level] * own)
    leader = vectors[scores.argmax()] * (nearest @ _weighed(query, level, theme)).max()
    expanded = Expanded(query.features, query.box, query.weights, hints=np.stack([theme, leader]))
    if query.box is not None or (source := overlooked_source(query, stored, similarities, scores)) is None:
        return expanded
    ahead = _with_hints(expanded, level, scores, vectors)[allowed].max() + _SOURCE_LEAD
    hinted = scores[source] + (ahead - scores[source]) / _HINT_SHARE
    lift = np.float32(2 * hinted - 1) * vectors[source]
    return replace(expanded, hints=np.stack([theme, leader, lift]))


def probes(query: Query) -> list[Probe]:
    level, own = _own_vector(query)
    collection: Literal["images", "regions"] = "images" if query.box is None else "regions"
    if isinstance(query, Expanded):
        # The first round's candidates are still at hand, so only the hints need a look.
        theme, leader = _weighed(query, level, own + _HINT_SHARE * (query.hints[:2] - own))
        return [Probe(collection, theme, 0.6, effort=0.1), Probe(collection, leader, 0.25, effort=0.1)]
    # A neighbour that is missed here changes the hints, and no later look can make up for that.
    if query.box is not None:
        return [Probe("regions", _weighed(query, level, own), 3, effort=3.5)]
    return [
        Probe("images", _weighed(query, level, own), 1.3, effort=2),
        Probe("regions", _as_a_part(query), 0.2),
    ]


def _own_vector(query: Query) -> tuple[Level, Array]:
    features = query.features
    return ("global", features.vector) if query.box is None else ("region", features.vectors[0])


def _as_a_part(query: Query) -> Array:
    """The whole picture, which is its largest region, to compare with stored regions."""
    return _weighed(query, "region", query.features.vectors[query.features.weights.argmax()])


def _with_hints(query: Query, level: Level, scores: Array, vectors: Array) -> Array:
    if not isinstance(query, Expanded):
        return scores
    return scores + _HINT_SHARE * np.maximum(
        _scores(query, level, query.hints, vectors).max(axis=0) - scores, 0
    )


def _scores(query: Query, level: Level, sought: Array, vectors: Array) -> Array:
    scores = (_weighed(query, level, sought) / 2) @ vectors.T
    scores += 0.5
    return scores.clip(0, 1, out=scores)


def _weighed(query: Query, level: Level, vectors: Array) -> Array:
    return vectors * _gains(query.weights, level)


@lru_cache(maxsize=16)
def _gains(weights: Weights, level: Level) -> Array:
    """Factors that make a vector's product with a stored one the query's blend of both parts' cosines."""
    color, texture, _ = weights.shares(*_DEFAULT_WEIGHTS)
    color = color / (color + texture) if color + texture else 0.5
    factors = np.array([2 * color, 2 - 2 * color], np.float32)
    return scale_aspects(level, np.ones(size_of(level), np.float32), factors)


def _shares(query: Query) -> tuple[float, float, float]:
    return query.weights.shares(*_DEFAULT_WEIGHTS)


def common_theme(query: Array, nearest: Array) -> Array:
    """From (N, D) unit vectors, nearest first: the group around the first few, less what all of them share.

    A lookalike that resembles the query and nothing else near it gets little say, and a match that ranks
    low but sits among the first ones gets more. This is diffusion (Zhou and others, 2004). Every cut is
    soft, so that an approximate search that misses a neighbour gets nearly the same answer.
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
