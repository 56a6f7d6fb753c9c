"""What the `semantic` profile asks of an encoder."""

from typing import Any, NamedTuple, Protocol

from roi_qdrant.models import Array


class Tokens(NamedTuple):
    """One pass over a picture. Vectors are compared by cosine, so centre them on a fixed mean."""

    patches: Array  # (rows, columns, patch_width) float32: equal cells that cover the whole picture
    summary: Array  # (summary_width,) float32: the picture as a whole
    attention: Array  # (rows, columns), 0 or more at any scale: how much each patch matters


class Encoder(Protocol):
    """It is made afresh for each use and called from any thread: keep the loaded model in a module cache."""

    @property
    def patch_side(self) -> int:
        """A patch's side in pixels, which sets how large pictures are decoded."""

    @property
    def patch_width(self) -> int: ...

    @property
    def summary_width(self) -> int: ...

    def prepare(self) -> dict[str, Any]:
        """Fetch the model, and return JSON that changes whenever the tokens would. The index records it."""

    def encode(self, pixels: Array, patches: int) -> Tokens:
        """Encode (height, width, 3) uint8 RGB of any size as about this many patches."""


def patch_grid(pixels: Array, patches: int) -> tuple[int, int]:
    """(rows, columns) of about this many patches that keep the picture's aspect ratio."""
    height, width = pixels.shape[:2]
    rows = min(max(round((patches * height / width) ** 0.5), 1), patches)
    return rows, round(patches / rows)
