"""Neural networks on ONNX Runtime, and what the `semantic` profile asks of one."""

from roi_qdrant.encoders.base import Encoder, Tokens, patch_grid

__all__ = ["Encoder", "Tokens", "patch_grid"]
