"""SigLIP and OWL-ViT in 8 bits, against what `transformers` gives in floats."""

import numpy as np
import pytest
from skimage import data

from roi_qdrant.encoders.owlvit import OwlVit
from roi_qdrant.encoders.siglip import TEXT_LENGTH, Siglip
from roi_qdrant.errors import InputError

# python scripts/check_encoders.py siglip owlvit --pins
# fmt: off
SIGLIP_PICTURE = [
    -0.022, -0.056, -0.015, 0.013, 0.034, -0.003, -0.013, 0.01,
    -0.014, -0.01, 0.002, 0.004, -0.0, -0.015, 0.01, -0.028,
]
SIGLIP_TEXT = [
    0.017, -0.039, -0.037, -0.02, 0.293, 0.023, -0.005, 0.034, 0.015,
    -0.01, -0.02, -0.034, -0.037, -0.019, 0.011, -0.022,
]
SIGLIP_IDS = {
    "Coca-Cola logo": [130625, 235290, 14625, 6302, 1],
    "红色的自行车": [212273, 180269, 1],
}
OWL_BOX = [0.422, 0.164, 0.636, 0.437]
OWL_LOGIT = -0.052
OWL_TEXT = [
    0.023, 0.028, 0.039, 0.004, -0.09, 0.073, 0.005, 0.034, 0.034,
    0.009, 0.003, -0.044, -0.015, 0.003, 0.059, 0.046,
]
OWL_IDS = {
    "Coca-Cola logo": [49406, 21197, 268, 15444, 5750, 49407],
    "It's 2 o'clock... the cat's_bowl (empty)?": [
        49406, 585, 568, 273, 334, 262, 6716, 678, 518, 2368, 568, 318, 3814, 263, 7893, 18765, 49407,
    ],
    "чашка кофе ☕": [
        49406, 141, 229, 16912, 141, 230, 27152, 27080, 27152, 13506, 27993, 140, 369, 26561, 49407,
    ],
}
# fmt: on


def test_siglip_sees_what_transformers_sees():
    assert Siglip().look(data.astronaut()[:448:2, :448:2])[:16] == pytest.approx(SIGLIP_PICTURE, abs=0.01)


def test_both_text_towers_read_what_transformers_reads():
    assert Siglip().read("a red bicycle")[:16] == pytest.approx(SIGLIP_TEXT, abs=0.01)
    assert OwlVit().read("a red bicycle")[:16] == pytest.approx(OWL_TEXT, abs=0.015)


def test_owlvit_boxes_what_transformers_boxes():
    proposals = OwlVit().propose(data.astronaut()[:448, :448], 196)
    logits = proposals.classes @ np.r_[OwlVit().read("human face"), 1]
    assert proposals.corners[logits.argmax()] == pytest.approx(OWL_BOX, abs=0.03)
    assert logits.max() == pytest.approx(OWL_LOGIT, abs=0.7)


def test_both_tokenizers_give_the_ids_of_transformers():
    for text, ids in SIGLIP_IDS.items():
        assert Siglip().token_ids(text) == ids + [0] * (TEXT_LENGTH - len(ids))
    for text, ids in OWL_IDS.items():
        assert OwlVit().token_ids(text) == ids


def test_text_is_refused_from_the_first_token_that_would_be_lost():
    assert Siglip().token_ids("dog" + " dog" * 62)[-1] == 1  # the end of a text
    with pytest.raises(InputError, match="64 tokens long, and the model reads 63"):
        Siglip().token_ids("dog" + " dog" * 63)
