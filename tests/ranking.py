"""Rank a stack of features with no store."""

from roi_qdrant.search.scoring import Intent, Likeness, score_stack


def rank_stack(profile, query, stack):
    """The query after any expansion by the profile, and its scores."""
    (query,) = Likeness(profile, Intent((query,)), stack, None).expanded().positive
    return query, score_stack(profile, query, stack)
