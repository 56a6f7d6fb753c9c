"""Rank a stack of features with no store."""

from roi_qdrant.models import FIRST
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.search.scoring import Intent, Likeness, score_stack


def rank_stack(profile, query, stack):
    """The query after any expansion by the profile, and its scores."""
    (query,) = Likeness(Parts((profile,)), Intent((query,)), {FIRST: stack}, None).expanded().positive
    return query, score_stack(profile, query, stack)
