"""Yes or no, and one scale of scores for every query: a verified match scores above one half."""

from math import exp, log

import numpy as np

from roi_qdrant.profiles.keypoints.comparison import Comparison

VERIFIED = 0.5
"""The least score of a verified hit; every other scores less."""

LEAST_AGREEMENT, MOST_ASKED = 0.52, 0.9
"""A caption or a sticker leaves more agreement than the first, and shared boilerplate gives less."""
LEAST_DETAIL = 25.0  # pixels of crossing edges; a plainer picture fits too many others
PLENTY = 12.0  # matched keypoints, about the most that chance aligns
PAPER, ASKED_OF_PAPER = (0.2, 0.42), 0.8  # the flat share of a photo and of a page, whose lines agree anyhow
RECOLORED = (0.68, 0.78)  # the agreement that sibling packages reach, and that a filtered copy keeps
USUAL_COLOR_ODDS = 6.5  # what the colours of a true match add, and so what a grey picture is given
LEAST_ODDS, MOST_ODDS = 1.0, 11.0  # a little better than even, and what an exact copy reaches
LEAST_CHANGE = 0.005  # of the area; less is the noise of a thumbnail
ONE_SIDED = 0.5  # three times the structure in one picture as in the other
NEAR_ODDS, NEAR_SOFTNESS = -3.0, 3.0  # a sibling lies about here, and chance far below


def score(evidence: float, comparison: Comparison) -> float:
    """From 0 to 1. Under VERIFIED it says how near the match came."""
    odds = _odds(evidence, comparison)
    if odds > LEAST_ODDS and comparison.agreement > _asked(evidence, comparison):
        return VERIFIED + (1 - VERIFIED) * min((odds - LEAST_ODDS) / (MOST_ODDS - LEAST_ODDS), 1)
    return VERIFIED / (1 + exp((NEAR_ODDS - odds) / NEAR_SOFTNESS))


def painted_over(comparison: Comparison) -> bool:
    """Whether what differs was added to one picture or wiped from it, and is not other content in each."""
    return comparison.changed < LEAST_CHANGE or comparison.one_sided > ONE_SIDED


def _asked(evidence: float, comparison: Comparison) -> float:
    """The agreement that rules out chance and boilerplate. Fewer matched keypoints need more of it."""
    if comparison.detail < LEAST_DETAIL * (1 - evidence / PLENTY / 2):
        return 1.0
    against_chance = min(LEAST_AGREEMENT + 0.5 * exp(-evidence / PLENTY), MOST_ASKED)
    # Two pages or slides of one template differ in little, so little may differ.
    paper = comparison.paper - 0.15 * (comparison.one_sided > ONE_SIDED)
    return max(against_chance, float(np.interp(paper, PAPER, (LEAST_AGREEMENT, ASKED_OF_PAPER))))


def _odds(evidence: float, comparison: Comparison) -> float:
    """Log odds that this is the thing, rather than its sibling in the same packaging."""
    colors = USUAL_COLOR_ODDS
    if comparison.color_likeness is not None and comparison.color_error is not None:
        colors = 2 * comparison.color_likeness - 2.4 * log(comparison.color_error + 0.02)
        # Where every edge agrees, other colours mean a filter.
        colors += 0.85 * _ramp(comparison.agreement, RECOLORED) * max(USUAL_COLOR_ODDS - colors, 0)
    return 3.7 * log(comparison.exact + 0.05) + 0.4 * log(1 + evidence) + colors - 2.4


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.interp(value, ends, (0, 1)))
