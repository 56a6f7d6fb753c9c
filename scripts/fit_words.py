"""Fit what the `words` part knows of OWL-ViT's text space. It reads no photo and no label.

    python scripts/fit_words.py

The words are the commonest whole ones in the model's own tokenizer. After refitting, raise
`WordsProfile.version`.
"""

import numpy as np

from roi_qdrant.encoders.owlvit import OwlVit
from roi_qdrant.encoders.siglip import Siglip
from roi_qdrant.models import Array
from roi_qdrant.profiles.words.names import FILE, WIDTH, caption

COUNT, RIDGE = 6000, 0.03


def common_words(detector: OwlVit) -> list[str]:
    """Merges come in order of frequency, and those that end a word are marked."""
    merges = (detector.files.original() / "merges.txt").read_text("utf-8").split("\n")
    words = [merge.replace(" ", "").removesuffix("</w>") for merge in merges if merge.endswith("</w>")]
    return [word for word in words if word.isascii() and word.isalpha() and len(word) > 2][:COUNT]


def translation(words: list[str], names: Array) -> dict[str, Array]:
    """A ridge regression from SigLIP's vector of a word to OWL-ViT's."""
    views = np.array([Siglip().read(word) for word in words])
    centred = views - views.mean(axis=0)
    matrix = np.linalg.solve(centred.T @ centred + RIDGE * np.eye(views.shape[1]), centred.T @ names)
    return {"view_mean": views.mean(axis=0), "translation": matrix.astype(np.float16)}


def main() -> None:
    detector = OwlVit()
    words = common_words(detector)
    vectors = np.array([detector.read(caption(word)) for word in words])
    mean = vectors.mean(axis=0)
    axes = np.linalg.svd(vectors - mean, full_matrices=False)[2][: WIDTH - 1].T
    names = (vectors - mean) @ axes
    steps = np.abs(names).max(axis=0) / 127
    arrays = {"mean": mean, "axes": axes.astype(np.float16), "steps": steps}
    arrays |= {"levels": np.rint(names / steps).astype(np.int8)} | translation(words[::2], names[::2])
    np.savez_compressed(FILE, **arrays)
    print(f"{WIDTH - 1} axes keep {names.var(axis=0).sum() / vectors.var(axis=0).sum():.1%} of the variance")


if __name__ == "__main__":
    main()
