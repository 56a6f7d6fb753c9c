"""Where else a hit shows the thing: its keypoints are matched again, without those already explained."""

from dataclasses import replace

import numpy as np

from roi_qdrant.models import Array, Box
from roi_qdrant.profiles.keypoints.geometry import moved
from roi_qdrant.profiles.keypoints.verification import LEAST_SUPPORT, Match, by_keypoints

MOST_TRIES = 40  # bounds the time for a wallpaper
PATIENCE = 3  # misses in a row; a lead may mix two neighbours, or follow a sibling on the same shelf
LEAST_NEW = 0.5  # of a match's area; less is the same place again, as a pattern allows


def more_boxes(first: Match) -> list[Box]:
    """The boxes of the other verified matches in the same hit, best first."""
    query, hit = first.query, first.hit
    left, found, misses = hit.keypoints[~_covers(first, hit.keypoints.places)], [first], 0
    for _ in range(MOST_TRIES):
        lead = query.matcher.lead(left)
        if lead is None or lead.support <= LEAST_SUPPORT or misses == PATIENCE:
            break
        match = by_keypoints(query, replace(hit, keypoints=left), lead)
        spent = np.isin(np.arange(len(left)), lead.pairs.theirs)
        misses += 1
        if match and match.verified and _is_new(match, found):
            spent |= _covers(match, left.places)
            found, misses = [*found, match], 0
        left = left[~spent]
    return [match.box for match in sorted(found[1:], key=lambda match: -match.score)]


def _covers(match: Match, places: Array) -> Array:
    """Which of these places of the hit lie under the query."""
    back, (width, height) = moved(np.linalg.inv(match.matrix), places), match.query.keypoints.size
    return (back.real > -1) & (back.real < width) & (back.imag > -1) & (back.imag < height)


def _is_new(match: Match, others: list[Match]) -> bool:
    width, height = match.query.keypoints.size
    steps = np.linspace(0.1, 0.9, 5)
    samples = moved(match.matrix, (steps * width + 1j * height * steps[:, None]).ravel())
    return all(1 - _covers(other, samples).mean() > LEAST_NEW for other in others)
