"""OWL-ViT's boxes and phrases as short vectors, whose product says how well the phrase names the box."""

from functools import cache
from pathlib import Path

import numpy as np

from roi_qdrant.features.vectors import load_arrays
from roi_qdrant.models import Array

FILE = Path(__file__).with_name("names.npz")
WIDTH = 128
_DOUBTFUL = -3.0  # the model's logit at which a name starts to tell; here it is 0, as for a vector of zeros
_STRETCH = 32.0  # so that a box's numbers are as large as SigLIP's, with which they share an 8-bit step


def caption(text: str) -> str:
    """As the model's labels were worded in training."""
    return f"a photo of a {text}"


def of_boxes(classes: Array) -> Array:
    """(P, WIDTH), from `Proposals.classes`."""
    fitted, embeddings = _fitted(), classes[:, :-1]
    usual = embeddings @ fitted["mean"] + classes[:, -1] - _DOUBTFUL
    return (np.column_stack([embeddings @ fitted["axes"], usual]) / _STRETCH).astype(np.float32)


def of_phrase(vector: Array) -> Array:
    """(WIDTH,), from the model's own vector."""
    fitted = _fitted()
    return (np.r_[(vector - fitted["mean"]) @ fitted["axes"], 1] * _STRETCH).astype(np.float32)


def nameability(boxes: Array) -> Array:
    """(P,): each box's best logit among some thousands of common words.

    Many patches propose the same box, and the model was trained to have just one of them name it.
    """
    fitted = _fitted()
    return (((boxes[:, :-1] * fitted["steps"]) @ fitted["levels"].T).max(axis=1) + boxes[:, -1]) * _STRETCH


@cache
def _fitted() -> dict[str, Array]:
    return load_arrays(FILE)
