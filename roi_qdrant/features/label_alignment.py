"""Where one segmented picture lies inside another."""

import numpy as np

from roi_qdrant.models import Array

_SAMPLES = (np.arange(8) + 0.5) / 8
_SCALES = np.geomspace(0.25, 1, 13)[::-1]
_OFFSETS = np.linspace(0, 1, 11)


def align(labels: Array, target: Array, similarities: Array, aspect: float) -> Array:
    """(left, top, right, bottom) in [0, 1] of the window of `target` whose segments best match `labels`.

    Both are 2-D label maps, and `similarities[a, b]` compares segment a of the first with b of the second.
    `aspect` is the window's width over its height, each as a share of the target's.
    """
    extents = _SCALES[:, None] * np.minimum([aspect, 1 / aspect], 1)  # (scale, axis)
    starts = (1 - extents[..., None]) * _OFFSETS  # (scale, axis, offset)
    points = starts[..., None] + extents[..., None, None] * _SAMPLES
    columns, rows = ((points[:, axis] * target.shape[1 - axis]).astype(np.intp) for axis in (0, 1))
    samples = labels[np.ix_(*((_SAMPLES * length).astype(np.intp) for length in labels.shape))]
    # One table of each sample point against each patch, summed first down a window's rows, then across.
    table = similarities[samples][..., target]
    steps = np.arange(len(_SAMPLES))
    strips = table[steps, :, rows].sum(axis=2)  # (scale, top, sample column, target column)
    scales = np.arange(len(_SCALES))[:, None, None]
    scores = strips[scales, :, steps, columns].sum(axis=2)  # (scale, left, top)
    scale, left, top = np.unravel_index(scores.argmax(), scores.shape)
    corner = np.array([starts[scale, 0, left], starts[scale, 1, top]])
    return np.concatenate([corner, corner + extents[scale]])
