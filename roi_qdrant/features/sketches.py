"""A thumbnail of about a kilobyte, and the search for one thumbnail inside another."""

import cv2
import numpy as np

from roi_qdrant.models import Array

_PIXELS = 336
SKETCH_SIZE = 3 * _PIXELS

_TEMPLATE_PIXELS = 64
_SCALES = 0.87 ** np.arange(10)  # the part's side, over the largest that fits
_NOISE = 3.0  # grey levels: what keeps two plain areas from matching perfectly


def to_sketch(pixels: Array, size: tuple[int, int]) -> Array:
    """(SKETCH_SIZE,) bytes from (H, W, 3) pixels that show a picture of `size`."""
    small = cv2.resize(pixels, _shape(size, _PIXELS), interpolation=cv2.INTER_AREA).ravel()
    return np.concatenate([small, np.zeros(SKETCH_SIZE - len(small), np.uint8)])


def from_sketch(sketch: Array, size: tuple[int, int]) -> Array:
    columns, rows = _shape(size, _PIXELS)
    return sketch[: 3 * rows * columns].reshape(rows, columns, 3).astype(np.float32)


def find_part(
    part: Array, part_size: tuple[int, int], whole: Array, size: tuple[int, int]
) -> tuple[float, Array]:
    """The best correlation of `part` with a window of `whole`, and that window's corners in [0, 1]."""
    shape = _shape(part_size, _TEMPLATE_PIXELS)
    template = cv2.resize(part, shape, interpolation=cv2.INTER_AREA)
    relative = np.divide(part_size, size)
    best = (-1.0, np.array([0.0, 0, 1, 1]))
    for columns, rows in (
        np.rint(shape / (relative / relative.max() * _SCALES[:, None])).clip(1, 256).astype(int).tolist()
    ):
        view = cv2.resize(
            whole,
            (columns, rows),
            interpolation=cv2.INTER_AREA if columns < whole.shape[1] else cv2.INTER_LINEAR,
        )
        _, fit, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(view, template, cv2.TM_CCOEFF_NORMED))
        if fit > best[0]:
            best = (fit, np.array([x, y, x + shape[0], y + shape[1]]) / (columns, rows, columns, rows))
    return best


def _shape(size: tuple[int, int], pixels: int) -> tuple[int, int]:
    """Columns and rows of nearly square pixels, at most `pixels` of them."""
    short = max(round((pixels * min(size) / max(size)) ** 0.5), 3)
    return (pixels // short, short) if size[0] > size[1] else (short, pixels // short)
