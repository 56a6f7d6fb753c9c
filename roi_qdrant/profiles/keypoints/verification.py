"""Is the one picture in the other, and where? `verify` answers for any two views."""

from dataclasses import dataclass, replace

import numpy as np

from roi_qdrant.models import Array, Box
from roi_qdrant.profiles.keypoints import verdict
from roi_qdrant.profiles.keypoints.comparison import Comparison, compare
from roi_qdrant.profiles.keypoints.geometry import align, area_of, corners, moved, overlap, steps_at
from roi_qdrant.profiles.keypoints.matching import Lead, Pairs
from roi_qdrant.profiles.keypoints.overlay import overlay
from roi_qdrant.profiles.keypoints.sliding import polished, slide
from roi_qdrant.profiles.keypoints.views import View

LEAST_SUPPORT, LEAST_EVIDENCE = 1.5, 2.5  # both are about three pairs, the fewest that can disagree
WORTH_POLISHING = 0.4  # the agreement of a true match that lies a pixel or two off
FIRM_EVIDENCE = 20.0  # so many pairs already place it as well as the pixels would
SAME_AGREEMENT = 0.58  # a captioned copy keeps more, and most other shots of a scene have less
NO_PAIRS = Pairs(np.empty(0, int), np.empty(0, int), np.empty(0))


@dataclass(frozen=True, eq=False)
class Match:
    """How a query lies on a hit. Points and boxes are in the pixels of the full-size images."""

    query: View
    hit: View
    matrix: Array  # (3, 3) between the frames of their keypoints
    pairs: Pairs
    comparison: Comparison
    score: float
    support: float = 0.0  # of the lead that it came from

    @property
    def verified(self) -> bool:
        return self.score >= verdict.VERIFIED

    @property
    def same_picture(self) -> bool:
        """Whether they are one picture, perhaps edited, not two shots of a scene or uses of a template."""
        agrees = self.comparison.agreement > SAME_AGREEMENT
        return self.verified and agrees and verdict.painted_over(self.comparison)

    @property
    def outline(self) -> Array:
        """(4, 2): the query's corners in the hit, clockwise from its top left. They may lie outside it."""
        return self.hit.full_size_points(moved(self.matrix, corners(self.query.keypoints.size)))

    @property
    def box(self) -> Box:
        """The bounds of what the hit shows of the query."""
        points = self.hit.full_size_points(self._shared)
        low = np.minimum(points.min(0).round(), np.array(self.hit.box[2:]) - 1)
        x, y, width, height = np.r_[low, np.maximum(points.max(0).round() - low, 1)].astype(int).tolist()
        return x, y, width, height

    @property
    def points(self) -> Array:
        """(N, 4): x and y of each matched keypoint in the query, then in the hit."""
        ours = self.query.full_size_points(self.query.keypoints.places[self.pairs.ours])
        return np.hstack([ours, self.hit.full_size_points(self.hit.keypoints.places[self.pairs.theirs])])

    @property
    def mirrored(self) -> bool:
        right, down = self._steps
        return (right.conjugate() * down).imag < 0

    @property
    def turn(self) -> float:
        """Degrees clockwise, from -180 to 180, by which the query is turned, after any left-right mirror."""
        right, down = self._steps
        return float(np.angle((-right if self.mirrored else right) - 1j * down, deg=True))

    @property
    def covers(self) -> tuple[float, float]:
        """The share of the query that the hit shows, and the share of the hit that the query shows."""
        back = moved(np.linalg.inv(self.matrix), self._shared)
        (width, height), (hit_width, hit_height) = self.query.keypoints.size, self.hit.keypoints.size
        return min(area_of(back) / width / height, 1), min(area_of(self._shared) / hit_width / hit_height, 1)

    @property
    def _shared(self) -> Array:
        return overlap(self.matrix, self.query.keypoints.size, self.hit.keypoints.size)

    @property
    def _steps(self) -> tuple[complex, complex]:
        return steps_at(self.matrix, moved(np.linalg.inv(self.matrix), self._shared).mean())


def verify(query: View, hit: View) -> Match | None:
    """The best alignment, by keypoints or else by pixels. It may still be unverified."""
    lead = query.matcher.lead(hit.keypoints)
    found = by_keypoints(query, hit, lead) if lead else None
    return found if found and found.verified else by_pixels(query, hit) or found


def by_keypoints(query: View, hit: View, lead: Lead) -> Match | None:
    alignment = align(query.matcher, hit.keypoints, lead)
    if alignment is None or alignment.evidence < LEAST_EVIDENCE:
        return None
    found = _judged(query, hit, alignment.matrix, alignment.pairs)
    if found and not found.verified and alignment.evidence < FIRM_EVIDENCE:
        found = _polished(found) or found
    return found and replace(found, support=lead.support)


def by_pixels(query: View, hit: View) -> Match | None:
    """A verified match, found by sliding either picture over the other."""
    for inner, outer in ((query, hit), (hit, query)):
        matrix = slide(inner.sight, outer.sight)
        if matrix is None:
            continue
        rough = _judged(query, hit, matrix if inner is query else np.linalg.inv(matrix), NO_PAIRS)
        found = rough and (_polished(rough) or rough)
        if found and found.verified:
            return found
    return None


def _judged(query: View, hit: View, matrix: Array, pairs: Pairs) -> Match | None:
    laid = overlay(query.sight, hit.sight, matrix)
    if laid is None:
        return None
    comparison = compare(laid)
    return Match(query, hit, matrix, pairs, comparison, verdict.score(float(pairs.weights.sum()), comparison))


def _polished(rough: Match) -> Match | None:
    """The match with its pixels lined up, if that verifies it. Few keypoints place it only roughly."""
    if rough.comparison.agreement < WORTH_POLISHING:
        return None
    laid = overlay(rough.query.sight, rough.hit.sight, rough.matrix)
    matrix = polished(rough.matrix, laid) if laid else None
    found = None if matrix is None else _judged(rough.query, rough.hit, matrix, rough.pairs)
    return found if found and found.verified else None
