"""SigLIP 2, which puts pictures, parts of pictures and text in one space."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from roi_qdrant.encoders import runtime
from roi_qdrant.encoders.model import CONFIG, WEIGHTS, Model
from roi_qdrant.encoders.runtime import Device
from roi_qdrant.errors import InputError
from roi_qdrant.features.vectors import unit
from roi_qdrant.models import Array

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
WIDTH, PATCH_SIDE, GRID, TEXT_LENGTH = 768, 16, (14, 14), 64
LOGIT_SCALE = 112.7  # from a cosine to the logit that the model was trained on


@dataclass(frozen=True)
class Siglip:
    model: str = DEFAULT_MODEL
    device: Device = "auto"

    @property
    def files(self) -> Model:
        return Model("siglip", self.model, (WEIGHTS, CONFIG, "tokenizer.model"), "words:model")

    def tokens(self, pixels: Array) -> Array:
        """(patches, WIDTH), row by row. The picture is squeezed into a square, as in training."""
        patches = runtime.as_patches(pixels, GRID, PATCH_SIDE)
        return runtime.run(self.files, "image.onnx", self.device, pixels=patches)[0]

    def pool(self, tokens: Array, shares: Array) -> Array:
        """A unit vector for each row of (R, patches): how much of each patch it may look at."""
        return unit(self._pooled(tokens, np.log(np.maximum(shares, 1e-30), dtype=np.float32))[0])

    def attention(self, tokens: Array) -> Array:
        """(patches,): each one's share in the picture's own vector."""
        return self._pooled(tokens, np.zeros((1, len(tokens)), np.float32))[1].mean(axis=(0, 1))

    def look(self, pixels: Array) -> Array:
        """The picture's own unit vector."""
        tokens = self.tokens(pixels)
        return self.pool(tokens, np.ones((1, len(tokens))))[0]

    def token_ids(self, text: str) -> list[int]:
        """Padded to the one length that the model knows. It was trained on lower case."""
        tokenizer = runtime.load_file(self.files, "tokenizer.model", self.device, _tokenizer)
        ids = tokenizer.encode(text.lower())
        if len(ids) >= TEXT_LENGTH:
            raise InputError(
                f"these words are {len(ids)} tokens long, and the model reads {TEXT_LENGTH - 1}: "
                "say it in about 40 words or fewer"
            )
        return [*ids, tokenizer.eos_id()] + [tokenizer.pad_id()] * (TEXT_LENGTH - 1 - len(ids))

    def read(self, text: str) -> Array:
        embeddings = runtime.embeddings(self.files, self.device, self.token_ids(text))
        return unit(runtime.run(self.files, "text.onnx", self.device, embeddings=embeddings)[0][0])

    def _pooled(self, tokens: Array, focus: Array) -> list[Array]:
        return runtime.run(self.files, "pooling.onnx", self.device, tokens=tokens, focus=focus)


def _tokenizer(path: Path) -> Any:
    from sentencepiece import SentencePieceProcessor

    return SentencePieceProcessor(model_proto=path.read_bytes())
