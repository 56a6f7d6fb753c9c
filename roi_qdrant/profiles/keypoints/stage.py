"""The verify stage of a search. Each step costs more for an image than the last, and sees fewer."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain

import numpy as np

from roi_qdrant.profiles.base import Finalists, Verdict
from roi_qdrant.profiles.keypoints.candidates import votes
from roi_qdrant.profiles.keypoints.codec import KEYPOINTS
from roi_qdrant.profiles.keypoints.occurrences import more_boxes
from roi_qdrant.profiles.keypoints.verdict import VERIFIED
from roi_qdrant.profiles.keypoints.verification import (
    LEAST_SUPPORT,
    SAME_AGREEMENT,
    Match,
    by_keypoints,
    by_pixels,
)
from roi_qdrant.profiles.keypoints.views import View

UNJUDGED_SHARE = VERIFIED / 2  # leaves room for near misses between the unjudged and the verified
VOTED, FAVOURITES = 160, 40
"""How many candidates vote, unless the lookups found more, and how many of the first part's best do."""
PATIENCE = 8  # candidates in a row that match no better than chance; those after them seldom do
MOST_MISSES = 24  # in a row without a verified one, for shared boilerplate always looks promising
PROMISING_SUPPORT, FULL_SUPPORT = 3.0, 5.0  # chance seldom reaches the first, and hardly ever the second
SLID = 1  # of the first part's best; sliding costs as much as matching five


def judge(query: View, finalists: Finalists) -> dict[int, Verdict]:
    scores = finalists.scores
    ranked = [image for image in np.argsort(-scores, kind="stable").tolist() if scores[image] >= 0]
    looked_up = [image for image in ranked if finalists.looked_up[image] > 0]
    blobs = finalists.blobs([*dict.fromkeys(looked_up + ranked[: max(VOTED - len(looked_up), FAVOURITES)])])
    voters = {image: blobs[image][KEYPOINTS] for image in ranked if image in blobs}

    @cache
    def view(image: int) -> View:
        return View.of_blobs(blobs[image], tuple(finalists.sizes[image].tolist()))

    matches = dict(_best_voted(query, voters, view))
    # Words miss what has few keypoints, so the first part's best are matched whatever their votes.
    for place, image in enumerate(voters):
        found = matches[image] = matches[image] if image in matches else _matched(query, view(image))
        if place < SLID and not (found and found.verified):
            found = matches[image] = by_pixels(query, view(image)) or found
        if not (found and found.verified):
            break
    reversed_out = _best_voted(query.negative, voters, view) if query.negative else ()
    verdicts: dict[int, Verdict] = {}
    for image, found in chain(matches.items(), reversed_out):
        if found:
            verdict = _verdict(found, float(scores[image]))
            verdicts[image] = max(verdicts.get(image, verdict), verdict, key=lambda one: one.score)
    return verdicts


def _best_voted(
    query: View, keypoints: dict[int, bytes], view: Callable[[int], View]
) -> Iterator[tuple[int, Match | None]]:
    """Candidates matched in the order of their votes, for as long as that is fruitful."""
    images, misses, duds = [*keypoints], 0, 0
    for at in np.argsort(-votes(query.matcher, [*keypoints.values()]), kind="stable"):
        found = _matched(query, view(images[at]))
        yield images[at], found
        misses = 0 if found and found.verified else misses + 1
        duds = 0 if found and (found.verified or found.support > PROMISING_SUPPORT) else duds + 1
        if duds == PATIENCE or misses == MOST_MISSES:
            return


def _matched(query: View, hit: View) -> Match | None:
    lead = query.matcher.lead(hit.keypoints)
    return by_keypoints(query, hit, lead) if lead and lead.support > LEAST_SUPPORT else None


def _verdict(match: Match, score: float) -> Verdict:
    if not match.verified:  # a near miss lifts the first part's score, and never up to VERIFIED
        lift = match.score * float(np.interp(match.support, (LEAST_SUPPORT, FULL_SUPPORT), (0, 1)))
        lifted = lift + (1 - lift / VERIFIED) * UNJUDGED_SHARE * score
        return Verdict(lifted, box=match.box if match.comparison.agreement > SAME_AGREEMENT else None)
    outline = tuple((x, y) for x, y in match.outline.round(1).tolist())
    points = [((x, y), (u, v)) for x, y, u, v in match.points.round(1).tolist()]
    return Verdict(match.score, True, match.box, outline, points, more_boxes(match))
