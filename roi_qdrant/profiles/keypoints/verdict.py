"""Yes or no, and one scale of scores for every query: a verified match scores above one half."""

from __future__ import annotations

from math import exp, log

import numpy as np

from roi_qdrant.profiles.keypoints.comparison import Comparison

VERIFIED = 0.5
"""The least score of a verified hit; every other scores less."""

LEAST_AGREEMENT, MOST_ASKED = 0.52, 0.9
"""A caption or a sticker leaves more agreement than the first, and shared boilerplate gives less."""
LEAST_DETAIL, PLENTY = 25.0, 12.0
PAPER, ASKED_OF_PAPER = (0.2, 0.42), 0.8
RECOLORED = (0.68, 0.78)
USUAL_COLOR_ODDS, LEAST_ODDS, MOST_ODDS = 6.5, 1.0, 11.0
LEAST_CHANGE, ONE_SIDED = 0.005, 0.5
SLIGHT_EVIDENCE = (4.0, 10.0)


def score(evidence: float, comparison: Comparison) -> float:
    """From 0 to 1. Under VERIFIED it says how near the match came, and is 0 for what chance gives."""
    odds = _odds(evidence, comparison)
    if odds > LEAST_ODDS and comparison.agreement > _asked(evidence, comparison):
        return VERIFIED + (1 - VERIFIED) * min((odds - LEAST_ODDS) / (MOST_ODDS - LEAST_ODDS), 1)
    return VERIFIED * _ramp(evidence, SLIGHT_EVIDENCE) / (1 + exp(-(odds + 9) / 5))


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
