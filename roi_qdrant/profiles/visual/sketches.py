"""A thumbnail of less than a kilobyte, and the search for one thumbnail inside another."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided

from roi_qdrant.models import Array

_PIXELS = 256
SKETCH_SIZE = 3 * _PIXELS

_TEMPLATE_PIXELS = 64
_SCALES = 0.87 ** np.arange(10)  # the part's side, over the largest that fits
_LONGEST_VIEW = 256
_LUCK = 0.4  # a window of n pixels fits by chance better than a larger one, by about this over √n
_NOISE = 1.0  # in grey levels: what keeps two plain areas from matching
_SUM = np.ones((1, 3), np.float32)


def to_sketch(pixels: Array, size: tuple[int, int]) -> Array:
    """(SKETCH_SIZE,) bytes from (H, W, 3) pixels that show a picture of `size`."""
    small = cv2.resize(pixels, _shape(size, _PIXELS), interpolation=cv2.INTER_AREA).ravel()
    return np.concatenate([small, np.zeros(SKETCH_SIZE - len(small), np.uint8)])


class Part:
    """What to look for: a sketch, and the (width, height) of the picture that it shows."""

    def __init__(self, sketch: Array, size: tuple[int, int]) -> None:
        self._size, self._shape = size, _shape(size, _TEMPLATE_PIXELS)
        template: Array = cv2.resize(_pixels(sketch, size), self._shape, interpolation=cv2.INTER_AREA)
        template -= template.mean(axis=(0, 1))
        template /= np.sqrt(np.vdot(template, template) + template.size * _NOISE**2)
        self._template = template.reshape(len(template), -1)

    def find_in(self, sketch: Array, size: tuple[int, int]) -> tuple[float, Array]:
        """The best correlation with any window of another sketch, and that window's corners in [0, 1]."""
        whole, relative = _pixels(sketch, size), np.divide(self._size, size)
        windows = relative / relative.max() * _SCALES[:, None]
        shapes = np.rint(self._shape / windows).clip(1, _LONGEST_VIEW).astype(int)
        # All scales lie in one column of views, because a call costs more than its few pixels do.
        tops = np.cumsum([0, *shapes[:, 1]]).tolist()
        views = np.zeros((tops[-1], shapes[-1, 0], 3), np.float32)
        inside = np.zeros(views.shape[:2], np.uint8)
        for top, (columns, rows) in zip(tops, shapes.tolist(), strict=False):
            method = cv2.INTER_AREA if 1.5 * columns < whole.shape[1] else cv2.INTER_LINEAR
            views[top : top + rows, :columns] = cv2.resize(whole, (columns, rows), interpolation=method)
            inside[top : top + rows - self._shape[1] + 1, : columns - self._shape[0] + 1] = 1
        fits = self._correlations(views)
        luck = np.repeat(_LUCK / np.sqrt(_PIXELS * windows.prod(axis=1)), shapes[:, 1])[: len(fits), None]
        x, y = cv2.minMaxLoc(fits - luck, inside[: fits.shape[0], : fits.shape[1]])[3]
        scale = np.searchsorted(tops, y, side="right") - 1
        corner = np.array([x, y - tops[scale]])
        return float(fits[y, x]), (np.array([corner, corner + self._shape]) / shapes[scale]).ravel()

    def _correlations(self, views: Array) -> Array:
        """`cv2.matchTemplate` with TM_CCOEFF_NORMED, which is slow at this size and knows no noise."""
        (width, height), (row, column, number) = self._shape, views.strides
        rows, columns = len(views) - height + 1, views.shape[1] - width + 1
        runs = as_strided(views, (len(views), columns, 3 * width), (row, column, number))
        lines = (self._template @ runs.reshape(-1, 3 * width).T).reshape(height, -1, columns)
        products = sum(lines[line, line : line + rows] for line in range(height))
        means, squares = (
            cv2.blur(plane, self._shape, anchor=(0, 0))[:rows, :columns]
            for plane in (views, cv2.transform(views * views, _SUM))
        )
        variances = squares - cv2.transform(means * means, _SUM) + 3 * _NOISE**2
        return products / np.sqrt(width * height * variances)


def _pixels(sketch: Array, size: tuple[int, int]) -> Array:
    columns, rows = _shape(size, _PIXELS)
    return sketch[: 3 * rows * columns].reshape(rows, columns, 3) - np.float32(128)


def _shape(size: tuple[int, int], pixels: int) -> tuple[int, int]:
    """Columns and rows of nearly square pixels, at most `pixels` of them."""
    short = max(round((pixels * min(size) / max(size)) ** 0.5), 3)
    return (pixels // short, short) if size[0] > size[1] else (short, pixels // short)
