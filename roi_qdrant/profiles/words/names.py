"""OWL-ViT's boxes and phrases as short vectors, whose product says how well the phrase names the box."""

from functools import cache
from pathlib import Path

import numpy as np

from roi_qdrant.features.vectors import load_arrays, unit
from roi_qdrant.models import Array

FILE = Path(__file__).with_name("names.npz")
WIDTH = 128
_DOUBTFUL = -3.0  # the model's logit at which a name starts to tell; here it is 0, as for a vector of zeros
_STRETCH = 32.0  # so that a box's numbers are as large as SigLIP's, with which they share an 8-bit step
# The cosines from no trust to all. A text in ASCII may well be English, which is better left untranslated.
_AGREEMENT, _AGREEMENT_IN_ASCII = (0.4, 0.7), (0.2, 0.5)


def caption(text: str) -> str:
    """As the model's labels were worded in training."""
    has_article = text.lower().startswith(("a ", "an ", "the "))
    return f"a photo of {text}" if has_article else f"a photo of a {text}"


def of_boxes(classes: Array) -> Array:
    """(P, WIDTH), from `Proposals.classes`."""
    fitted, embeddings = _fitted(), classes[:, :-1]
    usual = embeddings @ fitted["mean"] + classes[:, -1] - _DOUBTFUL
    return (np.column_stack([embeddings @ fitted["axes"], usual]) / _STRETCH).astype(np.float32)


def of_phrase(text: str, vector: Array, view: Array) -> Array:
    """(WIDTH,), from the phrase's vectors by OWL-ViT and by SigLIP.

    OWL-ViT reads only English. So SigLIP's reading is translated into its space, and takes over where the
    two disagree.
    """
    fitted = _fitted()
    own = (vector - fitted["mean"]) @ fitted["axes"]
    translated = (view - fitted["view_mean"]) @ fitted["translation"]
    trust = np.interp(
        unit(own) @ unit(translated), _AGREEMENT_IN_ASCII if text.isascii() else _AGREEMENT, (0, 1)
    )
    return (np.r_[translated + trust * (own - translated), 1] * _STRETCH).astype(np.float32)


def nameability(boxes: Array) -> Array:
    """(P,): each box's best logit among some thousands of common words.

    Many patches propose the same box, and the model was trained to have just one of them name it.
    """
    fitted = _fitted()
    return (((boxes[:, :-1] * fitted["steps"]) @ fitted["levels"].T).max(axis=1) + boxes[:, -1]) * _STRETCH


@cache
def _fitted() -> dict[str, Array]:
    return load_arrays(FILE)
