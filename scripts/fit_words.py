"""Fit what the `words` part knows of OWL-ViT's text space. It reads no photo and no label.

    python scripts/fit_words.py

The words are the commonest whole ones in the model's own tokenizer. After refitting, raise
`WordsProfile.version`.
"""

import numpy as np

from roi_qdrant.encoders.owlvit import OwlVit
from roi_qdrant.profiles.words.names import FILE, WIDTH, caption

COUNT = 6000


def common_words(detector: OwlVit) -> list[str]:
    """Merges come in order of frequency, and those that end a word are marked."""
    merges = (detector.files.original() / "merges.txt").read_text("utf-8").split("\n")
    words = [merge.replace(" ", "").removesuffix("</w>") for merge in merges if merge.endswith("</w>")]
    return [word for word in words if word.isascii() and word.isalpha() and len(word) > 2][:COUNT]


def main() -> None:
    detector = OwlVit()
    vectors = np.array([detector.read(caption(word)) for word in common_words(detector)])
    mean = vectors.mean(axis=0)
    axes = np.linalg.svd(vectors - mean, full_matrices=False)[2][: WIDTH - 1].T
    words = (vectors - mean) @ axes
    steps = np.abs(words).max(axis=0) / 127
    levels = np.rint(words / steps).astype(np.int8)
    np.savez_compressed(FILE, mean=mean, axes=axes.astype(np.float16), steps=steps, levels=levels)
    print(f"{WIDTH - 1} axes keep {words.var(axis=0).sum() / vectors.var(axis=0).sum():.1%} of the variance")


if __name__ == "__main__":
    main()
