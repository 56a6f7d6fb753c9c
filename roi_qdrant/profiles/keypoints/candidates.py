"""Choosing the few images worth matching in full: by their words, then by a vote of their keypoints."""

from collections.abc import Sequence

import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.keypoints.codec import RECORD, records_of, size_of, unpack_records
from roi_qdrant.profiles.keypoints.extraction import USUAL_COUNT
from roi_qdrant.profiles.keypoints.matching import Matcher, agreements, belief, firsts, support
from roi_qdrant.profiles.keypoints.vocabulary import AXES, WORDS, vocabulary, words_of

Sparse = tuple[list[int], list[float]]

BURST_POWER = 0.3  # 0.5 would count a burst as one word, but a repeated pattern is evidence too
LENGTH_POWER = 0.25  # a large picture meets more words by chance, yet may hold the query in one corner
PROBED_WORDS = 4  # for each keypoint, since another view often falls just across a word's border
PROBE_COOLNESS = 0.06  # the cost at which a neighbouring word is about e times less likely
LEAST_PROBED = 0.12  # each word is a list for Qdrant to read, and lighter ones barely change the order
FULL_SCALE, SCALE_POWER = 5.0, 1.5  # pixels; a keypoint this coarse survives in a much smaller copy
DEPTH, TILE_DEPTH = 120, 12  # words only shortlist, and the vote is cheap enough to sort this many
TILE_KEYPOINTS = 400  # about as many as a stored photo has
VOTERS = 20  # pairs an image; the work grows with the cube of it
LEAST_BELIEF = 0.1  # weaker pairs would take voters' places and add nothing


def word_vector(blob: bytes) -> Sparse:
    """What the inverted index holds. Words that come in bursts, as text and foliage give, count less."""
    words = np.unique(words_of(records_of(blob)["code"]))
    values = _burst_weights(words) * (max(len(words), USUAL_COUNT / 4) / USUAL_COUNT) ** -LENGTH_POWER
    return words.tolist(), values.tolist()


def short_probe(blob: bytes, count: int = 96) -> Sparse:
    """A stored image's strongest words: a cheap query for its copies, which share many of them."""
    words = words_of(records_of(blob)["code"])
    return _strongest_of_each(words[:count], _burst_weights(words)[:count])


def probes(matcher: Matcher) -> list[tuple[Sparse, int]]:
    """Sparse queries and their depths. A large picture is also asked by tiles, lest a small thing drown."""
    keypoints = matcher.keypoints
    across = int((len(keypoints) / TILE_KEYPOINTS) ** 0.5 + 0.3)
    rows, columns = keypoints.places.imag / keypoints.size[1], keypoints.places.real / keypoints.size[0]
    tiles = (rows * across).astype(int) * across + (columns * across).astype(int)
    parts = [(_probe(matcher, tiles == tile), TILE_DEPTH) for tile in np.unique(tiles) if across > 1]
    return [(_probe(matcher, slice(None)), DEPTH), *parts]


def _probe(matcher: Matcher, rows: Array | slice) -> Sparse:
    """A query's likely words. Fine keypoints count less, since a copy at another size lacks them."""
    keypoints, near = matcher.keypoints, matcher.near
    words, costs = near.words[rows, :PROBED_WORDS], near.costs[rows, :PROBED_WORDS]
    weights = np.minimum(np.abs(keypoints.frames[rows]) / FULL_SCALE, 1) ** SCALE_POWER
    values = np.exp(-costs / PROBE_COOLNESS) * (weights * _burst_weights(words[:, 0]))[:, None]
    kept = (values > LEAST_PROBED) | (costs == 0)
    return _strongest_of_each(words[kept], values[kept])


def votes(matcher: Matcher, blobs: Sequence[bytes]) -> Array:
    """Each image's support, from only those of its keypoints whose words the query expects."""
    query, near, each = matcher.keypoints, matcher.near, [records_of(blob) for blob in blobs]
    expected = np.full(WORDS, -1, np.int32)
    # The likeliest claim on a word is written last.
    expected[near.words.T[::-1]] = (2 * np.arange(len(query)) + near.flipped.T)[::-1]
    records = np.frombuffer(b"".join(part.data for part in each), RECORD)
    claims = expected[words_of(records["code"])]
    met = np.flatnonzero(claims >= 0)
    owners = np.searchsorted(np.cumsum([len(part) for part in each]), met, "right")
    sizes = np.array([size_of(blob) for blob in blobs]).reshape(-1, 2)
    places, frames, descriptors, flipped = unpack_records(records[met], sizes[owners])
    ours, mirrored = claims[met] >> 1, claims[met] & 1 ^ flipped
    descriptors *= vocabulary().facings.take(mirrored, 0)
    weights = belief(np.einsum("ij,ij->i", descriptors, query.descriptors.take(ours, 0)) - matcher.bars[ours])
    order = np.flatnonzero(weights > LEAST_BELIEF)
    if not len(order):
        return np.zeros(len(blobs))
    order = order[np.argsort(2 * owners[order] - weights[order])]
    starts = np.searchsorted(owners[order], np.arange(len(blobs) + 1))
    slots = starts[:-1, None] + np.arange(VOTERS)
    rows = order.take(slots, mode="clip")
    here, there = (query.places[ours[rows]], query.frames[ours[rows]]), (places[rows], frames[rows])
    return support(agreements(here, there, weights[rows] * (slots < starts[1:, None]), mirrored[rows] == 1))


def _burst_weights(words: Array) -> Array:
    centres = words >> AXES
    return np.maximum(np.bincount(centres)[centres] / max(len(words) / USUAL_COUNT, 1), 1) ** -BURST_POWER


def _strongest_of_each(words: Array, values: Array) -> Sparse:
    order = np.argsort(-values, kind="stable")
    order = order[firsts(words[order])]
    return words[order].tolist(), values[order].tolist()
