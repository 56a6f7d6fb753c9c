"""A model's weights, read one tensor at a time."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors import safe_open

from roi_qdrant.models import Array


@dataclass(frozen=True)
class Weights:
    """Those whose names start with `prefix`. The file is mapped anew for each, so it never fills memory."""

    path: Path
    prefix: str = ""

    def under(self, name: str) -> Weights:
        return replace(self, prefix=f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> Array:
        with safe_open(self.path, "numpy") as file:
            return file.get_tensor(self.prefix + name).astype(np.float32)

    def rows(self, name: str, start: int, stop: int) -> Array:
        with safe_open(self.path, "numpy") as file:
            return file.get_slice(self.prefix + name)[start:stop].astype(np.float32)

    def dense(self, name: str) -> tuple[Array, Array]:
        """A linear layer's (inputs, outputs) matrix and its bias."""
        return self[f"{name}.weight"].T, self[f"{name}.bias"]

    def norm(self, name: str) -> tuple[Array, Array]:
        """A layer norm's gain and shift."""
        return self[f"{name}.weight"], self[f"{name}.bias"]
