"""Pairing the keypoints of two pictures, and finding the pairs that tell one story of turn and scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.keypoints.extraction import Keypoints
from roi_qdrant.profiles.keypoints.vocabulary import NearWords, vocabulary

VOTERS = 64  # the best pairs; the work grows with the cube of it
NEAR_WORDS = 12  # for each keypoint in the vote, where a further word costs next to nothing
TURN_SLACK, PLACE_SLACK = 0.6, 0.35  # loose, since perspective turns and scales each place differently
NEAREST_VOTER = 4.0  # pixels; nearer keypoints describe the same spot
EVEN_ODDS, COMMONNESS = 0.38, 0.5  # a pair is half believed at the first, plus this share of its commonness
SOFTNESS = 0.05  # about what packing a descriptor does to a similarity


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows of the query's keypoints and of the hit's, and how much each pair is believed, from 0 to 1."""

    ours: Array
    theirs: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.ours)

    def __getitem__(self, rows: Array | slice) -> Pairs:
        return Pairs(self.ours[rows], self.theirs[rows], self.weights[rows])


@dataclass(frozen=True, eq=False)
class Lead:
    """Pairs that agree with one another, the most central first: a reason to look closer."""

    pairs: Pairs
    mirrored: bool
    support: float


class Matcher:
    """A query's keypoints, made ready to be matched with many pictures."""

    def __init__(self, keypoints: Keypoints) -> None:
        words, descriptors = vocabulary(), keypoints.descriptors
        self.keypoints = keypoints
        self._evens = int((words.mirror > 0).sum())
        self._columns = np.ascontiguousarray(descriptors.T)
        # A patch near a centre is a common one, such as a plain dot, and needs a closer match to count.
        commonness = self._either_way(words.centres).max(0, initial=0)
        self.bars = EVEN_ODDS + COMMONNESS * commonness

    @cached_property
    def near(self) -> NearWords:
        return vocabulary().near_words(self.keypoints.descriptors, NEAR_WORDS)

    def lead(self, hit: Keypoints) -> Lead | None:
        """The largest group of nearest neighbours that agree on mirror, turn, scale and place."""
        if not len(hit) or not len(self.keypoints):
            return None
        ours = self._either_way(hit.descriptors).argmax(1)
        products = self.keypoints.descriptors[ours] * hit.descriptors
        margins = (products @ vocabulary().facings.T - self.bars[ours, None]).ravel()
        order = np.argsort(-margins)[: 2 * VOTERS]
        order = order[firsts(2 * ours[order // 2] + order % 2)][:VOTERS]
        theirs, mirrored = np.divmod(order, 2)
        pairs, query = Pairs(ours[theirs], theirs, belief(margins[order])), self.keypoints
        here, there = (
            (query.places[pairs.ours], query.frames[pairs.ours]),
            (hit.places[theirs], hit.frames[theirs]),
        )
        links = agreements(here, there, pairs.weights, mirrored == 1)
        seed = links.sum(1).argmax()
        members = np.argsort(-links[seed])[: np.count_nonzero(links[seed] > 0.2 * links[seed].max())]
        if not len(members):
            return None
        return Lead(pairs[np.r_[seed, members]], bool(mirrored[seed]), float(support(links)))

    def plausible_pairs(self, hit: Keypoints, mirrored: bool) -> Pairs:
        """Every pair that would count if the geometry agreed, in no order."""
        similarities = (hit.descriptors * vocabulary().facings[int(mirrored)]) @ self._columns
        at = np.flatnonzero(similarities > self.bars - 3 * SOFTNESS)
        theirs, ours = np.divmod(at, len(self.keypoints))
        return Pairs(ours, theirs, belief(similarities.ravel()[at] - self.bars[ours]))

    def _either_way(self, descriptors: Array) -> Array:
        """Similarities with the query's descriptors or with their mirror images, whichever is higher."""
        odd = descriptors[:, self._evens :] @ self._columns[self._evens :]
        np.abs(odd, out=odd)
        odd += descriptors[:, : self._evens] @ self._columns[: self._evens]
        return odd


def agreements(
    ours: tuple[Array, Array], theirs: tuple[Array, Array], weights: Array, mirrored: Array
) -> Array:
    """(..., M, M): how firmly each two of M pairs agree. Each side is its keypoints' places and frames."""
    here, frames = (np.where(mirrored, column.conj(), column) for column in ours)
    there, turns = theirs[0], theirs[1] / frames
    down, across = np.s_[..., :, None], np.s_[..., None, :]
    steps, between = there[across] - there[down], (turns / 2)[across] + (turns / 2)[down]
    apart = np.abs(steps)
    agree = np.abs(turns[across] - turns[down]) < TURN_SLACK * np.abs(between)
    agree &= np.abs(steps - between * (here[across] - here[down])) < PLACE_SLACK * apart
    agree &= (mirrored[across] == mirrored[down]) & (apart > NEAREST_VOTER)
    roots = np.sqrt(weights)
    links = agree * roots[across] * roots[down]
    # Chance links two pairs often, but seldom closes a triangle.
    return links * (0.25 + links @ links)


def support(links: Array) -> Array:
    """About how many believable pairs the best group holds, less one."""
    return np.sqrt(links.sum(-1).max(-1))


def firsts(values: Array) -> Array:
    """The positions at which each value first appears, in order."""
    return np.sort(np.unique(values, return_index=True)[1])


def belief(margins: Array) -> Array:
    return 1 / (1 + np.exp(-margins / SOFTNESS))
