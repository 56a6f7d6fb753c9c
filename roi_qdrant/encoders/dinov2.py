"""The built-in encoder: DINOv2 on ONNX Runtime, with a fitted projection of its tokens."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from roi_qdrant.encoders import runtime
from roi_qdrant.encoders.base import Tokens, patch_grid
from roi_qdrant.encoders.model import CONFIG, WEIGHTS, Model
from roi_qdrant.encoders.runtime import Device
from roi_qdrant.errors import ProfileError
from roi_qdrant.features.vectors import Projection, load_arrays, unit
from roi_qdrant.models import Array

DEFAULT_MODEL = "facebook/dinov2-small"
_SMALL_WIDTH = 384
_SIZES = {_SMALL_WIDTH: "small", 768: "base"}


@dataclass(frozen=True)
class Dinov2Encoder:
    model: str = DEFAULT_MODEL
    device: Device = "auto"

    # The same for every size of model, so that an index opens without reading one.
    patch_side = 14
    patch_width = 192
    summary_width = _SMALL_WIDTH

    @property
    def files(self) -> Model:
        """With no config, a model is taken to have dinov2-small's."""
        optional = self.model == DEFAULT_MODEL or Path(self.model).is_dir()
        return Model("dinov2", self.model, (WEIGHTS,) if optional else (WEIGHTS, CONFIG), "semantic:model")

    def prepare(self) -> dict[str, Any]:
        facts = runtime.prepare(self.files, self.device)
        size = _size(facts["config"].get("hidden_size", _SMALL_WIDTH))
        return {"encoder": f"dinov2-{size}", "sha256": facts["sha256"]}

    def encode(self, pixels: Array, patches: int) -> Tokens:
        raw = self.raw_tokens(pixels, patches)
        projection, summary_mean, summary_axes = _projection(len(raw.summary))
        projected = projection.project(unit(raw.patches).reshape(raw.attention.size, -1))
        summary = unit(raw.summary) - summary_mean
        summary = summary if summary_axes is None else summary @ summary_axes
        return Tokens(projected.reshape(*raw.attention.shape, -1), summary, raw.attention)

    def raw_tokens(self, pixels: Array, patches: int) -> Tokens:
        """The network's own output, before the projection."""
        grid = patch_grid(pixels, patches)
        pixels = runtime.as_patches(pixels, grid, self.patch_side)
        tokens, attention = runtime.run(self.files, "image.onnx", self.device, pixels=pixels)
        # Heads differ in how much they spend on the class token itself; each gets an equal say.
        attention = attention[:, 1:] / attention[:, 1:].sum(axis=1, keepdims=True)
        return Tokens(tokens[1:].reshape(*grid, -1), tokens[0], attention.mean(axis=0).reshape(grid))


def projection_file(width: int) -> Path:
    return Path(__file__).with_name(f"dinov2_{_size(width)}.npz")


def _size(width: int) -> str:
    if width not in _SIZES:
        raise ProfileError(
            f"no projection has been fitted for tokens of {width} numbers: use DINOv2's small or base model"
        )
    return _SIZES[width]


@cache
def _projection(width: int) -> tuple[Projection, Array, Array | None]:
    """That of the patches; the mean of the summaries; and their axes, if they are too long as they are."""
    arrays = load_arrays(projection_file(width))
    return Projection(arrays["mean"], arrays["axes"]), arrays["summary_mean"], arrays.get("summary_axes")
