"""From a few agreeing pairs to the perspective transform that takes the query onto the hit."""

from dataclasses import dataclass

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.keypoints.extraction import Keypoints
from roi_qdrant.profiles.keypoints.matching import Lead, Matcher, Pairs, firsts

SLACKS = (3.0, 2.0, 1.5, 1.0)  # of the tolerance, round by round; a first fit is right only near its pairs
TOLERANCE, TOLERANCE_A_SCALE = 2.0, 0.35  # pixels; a coarse keypoint is placed less exactly
FRAME_SLACK = 0.55  # about 30 degrees, or a scale that is off by 1.7
STIFF_SHAPE, STIFF_PERSPECTIVE = 0.02, 0.05  # in pairs: enough to settle what a few leave open
MOST_STRETCH = 3.5  # a slant of 73 degrees, past which descriptors match only by chance
SPOT = 5.0  # pixels; pairs within one count once


@dataclass(frozen=True, eq=False)
class Alignment:
    matrix: Array  # (3, 3) from the query's working pixels to the hit's
    pairs: Pairs  # those that it explains, one for each spot

    @property
    def evidence(self) -> float:
        return float(self.pairs.weights.sum())


def align(matcher: Matcher, hit: Keypoints, lead: Lead) -> Alignment | None:
    """Fit the lead's pairs, then gather all that the fit explains and fit again, ever more strictly."""
    query, pairs = matcher.keypoints, _consensus(matcher.keypoints, hit, lead.pairs)
    matrix = fit(query.places[pairs.ours], hit.places[pairs.theirs], pairs.weights, lead.mirrored)
    plausible = matcher.plausible_pairs(hit, lead.mirrored)
    here, frames = query.places[plausible.ours], query.frames[plausible.ours]
    there, their_frames = hit.places[plausible.theirs], hit.frames[plausible.theirs]
    landed = moved(matrix, here)
    turned = moved(matrix, here + frames) - landed
    alike = np.abs(turned - their_frames) < FRAME_SLACK * (np.abs(turned) + np.abs(their_frames)) / 2
    plausible, here, there = plausible[alike], here[alike], there[alike]
    zoom = zoom_at(matrix, query.places[pairs.ours].mean())
    tolerances = TOLERANCE * max(zoom, 1) + TOLERANCE_A_SCALE * np.abs(their_frames[alike])
    for slack in SLACKS:
        misses = np.abs(moved(matrix, here) - there) / (slack * tolerances)
        near = np.flatnonzero(misses < 1)
        if len(near) < 2:
            return None
        weights = plausible.weights[near] * (1 - misses[near] ** 2) ** 2 / tolerances[near]
        matrix = fit(here[near], there[near], weights, lead.mirrored)
    near = near[np.argsort(-plausible.weights[near])]
    near = near[firsts(_spots(there[near]))]
    near = near[firsts(_spots(here[near]))]
    return Alignment(matrix, plausible[near]) if _is_a_view(matrix, here[near], lead.mirrored) else None


def fit(here: Array, there: Array, weights: Array, mirrored: bool) -> Array:
    """The weighted least-squares homography, drawn towards a plain turn and scale where pairs are few."""
    weights = weights / weights.mean()
    (ours, into_ours), (theirs, into_theirs) = (
        _centred(here, weights, mirrored),
        _centred(there, weights, False),
    )
    ones = np.ones_like(ours)
    terms = np.stack([ours, 1j * ours, ours.conj(), 1j * ours.conj(), ones, 1j * ones], 1)
    terms = np.column_stack([terms, -theirs * ours.real, -theirs * ours.imag])
    weighted = terms.conj().T * weights
    stiffness = np.diag([1e-9, 1e-9, STIFF_SHAPE, STIFF_SHAPE, 0, 0, STIFF_PERSPECTIVE, STIFF_PERSPECTIVE])
    a, b, c, d, x, y, p, q = np.linalg.solve((weighted @ terms).real + stiffness, (weighted @ theirs).real)
    return (
        np.linalg.inv(into_theirs) @ np.array([[a + c, d - b, x], [b + d, a - c, y], [p, q, 1]]) @ into_ours
    )


def moved(matrix: Array, points: Array) -> Array:
    """Complex points through a homography."""
    x, y = points.real, points.imag
    across, down, shift = matrix[0] + 1j * matrix[1]
    depth = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2]
    return (across * x + down * y + shift) / np.maximum(depth, 1e-6)


def steps_at(matrix: Array, point: complex) -> tuple[complex, complex]:
    """What a step to the right and a step down become, near a point."""
    centre, right, down = moved(matrix, point + np.array([0, 1, 1j]))
    return right - centre, down - centre


def zoom_at(matrix: Array, point: complex) -> float:
    right, down = steps_at(matrix, point)
    return float(abs((right.conjugate() * down).imag) ** 0.5)


def scaling(size: tuple[float, float], other: tuple[float, float]) -> Array:
    """The matrix from a picture's pixels to those of the same picture at another size."""
    x, y = other[0] / size[0], other[1] / size[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def corners(size: tuple[int, int]) -> Array:
    """Complex, clockwise from the top left."""
    return np.array([0, size[0], size[0] + 1j * size[1], 1j * size[1]]) - (0.5 + 0.5j)


def overlap(matrix: Array, size: tuple[int, int], hit_size: tuple[int, int]) -> Array:
    """The complex corners of what both pictures show, in the hit's pixels. It may be empty."""
    polygon = corners(size)
    polygon = np.stack([polygon.real, polygon.imag, np.ones(4)], 1) @ matrix.T
    # Cutting before the division also drops what lies behind the horizon.
    for edge in ((1, 0, 0.5), (0, 1, 0.5), (-1, 0, hit_size[0] - 0.5), (0, -1, hit_size[1] - 0.5)):
        inside, kept = (polygon @ edge).tolist(), []
        for at, point in enumerate(polygon):
            if (inside[at - 1] > 0) != (inside[at] > 0):
                kept.append(point + (polygon[at - 1] - point) * inside[at] / (inside[at] - inside[at - 1]))
            if inside[at] > 0:
                kept.append(point)
        polygon = np.reshape(kept, (-1, 3))
    return (polygon[:, 0] + 1j * polygon[:, 1]) / polygon[:, 2]


def area_of(polygon: Array) -> float:
    return float(abs((polygon.conj() * np.roll(polygon, 1)).imag.sum()) / 2)


def as_xy(points: Array) -> Array:
    return np.stack([points.real, points.imag], -1, dtype=np.float32)


def _consensus(query: Keypoints, hit: Keypoints, pairs: Pairs) -> Pairs:
    """The pairs that one affine map explains; a lead may mix two neighbours on a shelf."""
    if len(pairs) < 6:
        return pairs
    here, there = as_xy(query.places[pairs.ours]), as_xy(hit.places[pairs.theirs])
    found, kept = cv2.estimateAffine2D(here, there, ransacReprojThreshold=6, maxIters=100, refineIters=0)
    return pairs if found is None else pairs[kept.ravel() > 0]


def _centred(points: Array, weights: Array, mirrored: bool) -> tuple[Array, Array]:
    """The points about their mean at unit spread, mirrored if asked, and the matrix that does it."""
    mean = complex(weights @ points) / len(points)
    points = points - np.complex128(mean)
    spread, sign = max(float(weights @ np.abs(points) ** 2 / len(points)) ** 0.5, 1e-3), 1 - 2 * mirrored
    matrix = np.array([[1, 0, -mean.real], [0, sign, -sign * mean.imag], [0, 0, spread]]) / spread
    return (points.conj() if mirrored else points) / spread, matrix


def _spots(points: Array) -> Array:
    return (points.real // SPOT).astype(int) << 16 | (points.imag // SPOT).astype(int)


def _is_a_view(matrix: Array, points: Array, mirrored: bool) -> bool:
    """Whether a camera or an editor could do this, rather than fold the picture or crush it."""
    right, down = steps_at(matrix, points.mean())
    kept, flipped = abs(right - 1j * down), abs(right + 1j * down)
    major, minor = (flipped, kept) if mirrored else (kept, flipped)
    return major + minor < MOST_STRETCH * (major - minor) and 1 / 40 < major / 2 < 40
