"""`visual` gives the features that version 1 stored, or an index would mix two kinds of them.

Never make data/visual-1.npz again: a change that fails here needs a new `VisualProfile.version`.
"""

from pathlib import Path

import numpy as np
import pytest
from skimage import data

from roi_qdrant import extract
from roi_qdrant.images.decode import decode
from roi_qdrant.profiles import resolve_profile

# Lossless files, so that no decoder has a say, and each of the shapes that have their own tiles.
# These agree on x86 and Arm. Many do not: there OpenCV rounds otherwise, above all as it enlarges a picture.
PICTURES = {
    "ordinary": lambda: (data.coffee(), None),
    "soft": lambda: (data.chelsea(), None),
    "square": lambda: (data.coffee()[:370, 100:470], None),
    "wide": lambda: (data.coffee()[100:290], None),
    "strip": lambda: (np.vstack(np.hsplit(data.chelsea()[:, :450], 3)), None),
    "sliver": lambda: (np.tile(data.coffee()[200:229], (1, 8, 1)), None),
    "box": lambda: (data.coffee(), (100, 20, 370, 230)),
}
TOLERANCES = {"boxes": 1, "sketch": 1, "saliency": 0.005} | dict.fromkeys(
    ["vector", "vectors", "weights", "centroids", "colors", "textures"], 0.004
)
"""For each number. OpenCV and BLAS round differently on each kind of CPU."""


def numbers(pixels, box):
    profile = resolve_profile("visual")
    return vars(extract(pixels, profile, box)) | {"saliency": profile.saliency(decode(pixels, profile.side))}


@pytest.mark.parametrize("name", PICTURES)
def test_features_are_those_of_version_1(name):
    found = numbers(*PICTURES[name]())
    with np.load(Path(__file__).parents[1] / "data" / "visual-1.npz") as pinned:
        for field, tolerance in TOLERANCES.items():
            expected = pinned[f"{name} {field}"].astype(float)
            np.testing.assert_allclose(found[field], expected, 0, tolerance, err_msg=field)
