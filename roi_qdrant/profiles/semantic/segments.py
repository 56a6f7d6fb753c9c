"""Connected segments of a grid of patch tokens, by Ward's clustering of neighbours."""

import cv2
import numpy as np

from roi_qdrant.models import Array


def segment(directions: Array, masses: Array, count: int) -> Array:
    """(rows, columns) labels from 0 of at most `count` 8-connected segments.

    `directions` is (rows, columns, D) unit vectors. `masses` is (rows, columns), above 0: heavy patches
    resist merging, so a small object that draws attention keeps a segment of its own.
    """
    seeds = _link_nearest_neighbours(directions)
    members = (np.arange(seeds.max() + 1)[:, None] == seeds.ravel()) * masses.ravel().astype(np.float32)
    totals = members.sum(axis=1)
    means = members @ directions.reshape(seeds.size, -1) / totals[:, None]
    return _merge(means, totals, _touching(seeds), count)[seeds]


def _link_nearest_neighbours(directions: Array) -> Array:
    """Join each patch to the most similar of its four neighbours, which leaves a quarter as many to merge."""
    rows, columns = directions.shape[:2]
    # Patches sit at odd rows and columns of this lattice, and the edges between them in the gaps.
    lattice = np.full((2 * rows + 1, 2 * columns + 1), -2, np.float32)
    patches, down, across = np.s_[1::2, 1::2], np.s_[2:-1:2, 1::2], np.s_[1::2, 2:-1:2]
    lattice[down] = np.einsum("ijk,ijk->ij", directions[1:], directions[:-1])
    lattice[across] = np.einsum("ijk,ijk->ij", directions[:, 1:], directions[:, :-1])
    best = cv2.dilate(lattice, np.ones((3, 3), np.uint8))[patches]
    linked = np.zeros(lattice.shape, np.uint8)
    linked[patches] = 1
    linked[down] = lattice[down] >= np.minimum(best[1:], best[:-1])
    linked[across] = lattice[across] >= np.minimum(best[:, 1:], best[:, :-1])
    return cv2.connectedComponents(linked, connectivity=4)[1][patches] - 1


def _touching(labels: Array) -> Array:
    touching = np.zeros((labels.max() + 1,) * 2, bool)
    for first, second in (
        (labels[1:], labels[:-1]),
        (labels[:, 1:], labels[:, :-1]),
        (labels[1:, 1:], labels[:-1, :-1]),
        (labels[1:, :-1], labels[:-1, 1:]),
    ):
        touching[first, second] = touching[second, first] = True
    return touching


def _merge(means: Array, masses: Array, touching: Array, count: int) -> Array:
    """Each cluster's final label, after merging the touching pair that adds least variance, over and over."""
    products = means @ means.T
    squares = products.diagonal()
    costs = (
        (squares[:, None] + squares - 2 * products) * masses[:, None] * masses / (masses[:, None] + masses)
    )
    np.fill_diagonal(costs, np.inf)
    allowed = np.where(touching, costs, np.inf)
    owners = np.arange(len(means))
    for _ in range(len(means) - count):
        kept, gone = divmod(int(allowed.argmin()), len(means))
        # Lance and Williams's update: the merged cluster's costs follow from its two halves'.
        merged = (masses + masses[kept]) * costs[kept] + (masses + masses[gone]) * costs[gone]
        merged = (merged - masses * costs[kept, gone]) / (masses + masses[kept] + masses[gone])
        neighbours = np.minimum(allowed[kept], allowed[gone]) < np.inf
        costs[kept] = costs[:, kept] = merged
        allowed[kept] = allowed[:, kept] = np.where(neighbours, merged, np.inf)
        allowed[gone] = allowed[:, gone] = np.inf
        masses[kept] += masses[gone]
        owners[owners == gone] = kept
    return np.unique(owners, return_inverse=True)[1]
