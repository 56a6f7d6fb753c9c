"""A picture as the query, where `words` is the first part."""

import numpy as np

from roi_qdrant.models import KINDS, Array, FeatureStack

_EVEN_ODDS, _SOFTNESS = 0.68, 0.08  # of a cosine, which is about 0.5 between unrelated photos
_AREA_POWER, _TOPIC_FITNESS = 0.2, 0.3


def likeness(cosines: Array) -> Array:
    """On the scale of a phrase's scores, so that a picture and words have an equal say in one query."""
    return 1 / (1 + np.exp((_EVEN_ODDS - cosines) / _SOFTNESS))


def fitness_as_box(stored: FeatureStack) -> Array:
    """(M,): a speck of background may hold SigLIP's summary of a picture, and a topic may be scattered."""
    areas = (stored.boxes[:, 2:] / stored.sizes[stored.owners]).prod(axis=1)
    return areas**_AREA_POWER * np.where(stored.kinds == KINDS.index("part"), _TOPIC_FITNESS, 1)
