"""Rank images that are all at hand, with no candidate step."""

from roi_qdrant.models import FeatureStack, Query
from roi_qdrant.profiles import Profile
from roi_qdrant.search.scoring import Scored, score_stack


def rank_stack(profile: Profile, query: Query, stack: FeatureStack) -> tuple[Query, Scored]:
    """The query after any expansion by the profile, and its scores."""
    scored = score_stack(profile, query, stack)
    expanded = profile.expand(query, stack, scored.similarities, scored.scores)
    return (query, scored) if expanded is None else (expanded, score_stack(profile, expanded, stack))
