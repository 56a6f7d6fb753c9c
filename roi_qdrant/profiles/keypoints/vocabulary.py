"""The fitted part: a projection of gradient vectors, and the visual words that divide its space.

A word is the nearest of some centres, and the side on which the descriptor lies along each of that
centre's widest axes. This makes words about equally common. A descriptor and its mirror image share
one word. `scripts/fit_keypoints.py` fits the tables.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from roi_qdrant.features.vectors import load_arrays, unit
from roi_qdrant.models import Array

DIMENSIONS = 47  # a sign for each, and the word's 17 bits, fill a code of 64
CENTRES, AXES = 512, 8
WORDS = CENTRES << AXES
"""More words would choose candidates better, but the inverted index pays about 50 bytes for each."""
NEAR_CENTRES, DOUBTFUL_AXES = 3, 3  # 24 neighbouring words to choose the likeliest from
CROSSING_COST = 0.8  # of crossing an axis, against that of moving to another centre
PATH = Path(__file__).with_name("vocabulary.npz")


class NearWords(NamedTuple):
    """Arrays of (keypoints, count), the likeliest first."""

    words: Array
    costs: Array  # 0 for the keypoint's own word
    flipped: Array  # whether it is the mirror image that is near the word


@dataclass(frozen=True, eq=False)
class Vocabulary:
    mean: Array  # (LENGTH,)
    projection: Array  # (LENGTH, DIMENSIONS)
    mirror: Array  # (DIMENSIONS,) the sign that a mirror gives each dimension: the ones, then the minus ones
    centres: Array  # (CENTRES, DIMENSIONS)
    axes: Array  # (CENTRES, AXES, DIMENSIONS) unit vectors
    reaches: Array  # (CENTRES, AXES) how far descriptors lie along each axis, on average
    leftovers: Array  # (CENTRES,) the mean size of what a word leaves over in a dimension

    def project(self, vectors: Array) -> Array:
        return unit((vectors - self.mean) @ self.projection)

    def encode(self, descriptors: Array) -> tuple[Array, Array]:
        """(N,) uint64 codes, and which of them describe the mirror image.

        A code is the word, above the sign of what the word leaves over in each dimension.
        """
        flipped, centres = np.divmod(self._nearness(descriptors).argmax(1), CENTRES)
        facing, along = self._along_axes(descriptors, centres, flipped)
        words = centres << AXES | (along > 0) @ (1 << np.arange(AXES))
        signs = np.zeros((len(words), 64), bool)
        signs[:, :DIMENSIONS] = facing > self.meanings(words)
        codes = np.packbits(signs, 1, "little").view("<u8")[:, 0] | words.astype(np.uint64) << DIMENSIONS
        return codes, flipped

    def decode(self, codes: Array, flipped: Array) -> Array:
        words = words_of(codes)
        signs = np.unpackbits(codes.astype("<u8").view(np.uint8).reshape(-1, 8), 1, DIMENSIONS, "little")
        descriptors = signs - np.float32(0.5)
        descriptors *= 2 * self.leftovers[words >> AXES, None]
        descriptors += self.meanings(words)
        descriptors *= self.facings.take(flipped, 0)
        return unit(descriptors)

    def meanings(self, words: Array) -> Array:
        """The descriptor that each word stands for."""
        low, high = self._halves
        return low.take(words >> AXES << AXES // 2 | words & (1 << AXES // 2) - 1, 0) + high.take(
            words >> AXES // 2, 0
        )

    def near_words(self, descriptors: Array, count: int) -> NearWords:
        """The `count` likeliest words for another view of each patch."""
        table, rows = self._nearness(descriptors), np.arange(len(descriptors))
        crossed, best = _bits(DOUBTFUL_AXES).T.astype(np.float32), table.max(1)
        words, costs, flips = [], [], []
        for _ in range(NEAR_CENTRES):
            nearest = table.argmax(1)
            further, table[rows, nearest] = 2 * (best - table[rows, nearest]), -np.inf
            flipped, centres = np.divmod(nearest, CENTRES)
            _, along = self._along_axes(descriptors, centres, flipped)
            doubtful = np.argsort(np.abs(along), 1)[:, :DOUBTFUL_AXES]
            word = centres << AXES | (along > 0) @ (1 << np.arange(AXES))
            words.append(word[:, None] ^ ((1 << doubtful).astype(np.float32) @ crossed).astype(int))
            costs.append(further[:, None] + CROSSING_COST * np.abs(along[rows[:, None], doubtful]) @ crossed)
            flips.append(flipped)
        cheapest = np.argsort(np.hstack(costs), 1)[:, :count]
        at = rows[:, None], cheapest
        return NearWords(
            np.hstack(words)[at], np.hstack(costs)[at], np.array(flips)[cheapest >> DOUBTFUL_AXES, at[0]]
        )

    def _nearness(self, descriptors: Array) -> Array:
        return np.hstack([descriptors, np.ones((len(descriptors), 1), np.float32)]) @ self._ruler

    @cached_property
    def _ruler(self) -> Array:
        return ruler(self.centres, self.mirror)

    def _along_axes(self, descriptors: Array, centres: Array, flipped: Array) -> tuple[Array, Array]:
        facing = descriptors * self.facings.take(flipped, 0)
        return facing, np.einsum("nad,nd->na", self.axes.take(centres, 0), facing - self.centres[centres])

    @cached_property
    def facings(self) -> Array:
        return np.stack([np.ones_like(self.mirror), self.mirror])

    @cached_property
    def _halves(self) -> tuple[Array, Array]:
        """What each half of a word's signs adds. Two small tables stay in the cache; one whole would not."""
        signs, steps = (2 * _bits(AXES // 2) - 1).astype(np.float32), self.axes * self.reaches[..., None]
        low, high = signs @ steps[:, : AXES // 2] + self.centres[:, None], signs @ steps[:, AXES // 2 :]
        return low.reshape(-1, DIMENSIONS), high.reshape(-1, DIMENSIONS)


def ruler(centres: Array, mirror: Array) -> Array:
    """A matrix that takes a descriptor, followed by a 1, to its nearness to each centre and its mirror."""
    both = np.vstack([centres, centres * mirror]).T
    return np.vstack([both, -(both**2).sum(0) / 2])


def words_of(codes: Array) -> Array:
    return (codes >> DIMENSIONS).astype(np.intp)


def _bits(count: int) -> Array:
    """(2^count, count): every combination of bits, the lowest first."""
    return np.arange(1 << count)[:, None] >> np.arange(count) & 1


@cache
def vocabulary() -> Vocabulary:
    return Vocabulary(**load_arrays(PATH))
