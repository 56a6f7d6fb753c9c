"""Networks that turn a picture into a grid of patch tokens, for the `semantic` profile."""

from roi_qdrant.encoders.base import Encoder, Tokens, patch_grid

__all__ = ["Encoder", "Tokens", "patch_grid"]
