"""How far two aligned pictures show the same thing.

Edges are compared by direction alone. That sees through any change of tone, and a bold caption or
watermark then counts for the pixels that it covers and no more.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.keypoints.overlay import Overlay

BLUR = 0.8  # pixels; forgives JPEG's noise and an alignment that is slightly off
WINDOW = (7, 7)  # about a letter of a label, so that another word shows as a difference
FAINT = 6.0  # grey levels across two pixels; an edge this strong counts half
MIDDLE = 0.6  # of the way in from the rim, where a pixel counts in full
RAREST = 0.03  # of the area; a rarer colour weighs no more, or specks would decide
GREY_SPREAD = 2e-4  # the variance of colour that JPEG leaves in a grey picture
LEAST_SPREAD = 2e-3  # two nearly colourless pictures are alike, whatever their noise
DIFFERING = 0.4  # a neighbourhood's mean cosine; blur and noise leave more
SPECK = 0.08  # of a side; a thinner difference is a seam of the alignment


@dataclass(frozen=True)
class Comparison:
    agreement: float  # the mean cosine between edges: 1 for a copy, 0 for strangers
    mutual: float  # the same, only where both have an edge
    exact: float  # the share of the edges whose whole neighbourhood agrees
    detail: float  # how many pixels lie on shared edges that cross the commonest direction
    paper: float  # the share of one flat colour in both, as on a page or a slide
    color_likeness: float | None  # the correlation of their colours; None if either is grey
    color_error: float | None  # the mean difference in log colour ratios, where the edges agree
    changed: float  # the share of the area that lies in solid patches that differ
    one_sided: float  # from 0 to 1: how much of the structure in those patches is in just one picture


def compare(overlay: Overlay) -> Comparison:
    shared = overlay.shared
    depth = cv2.distanceTransform(np.pad(shared, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    middle = np.minimum(depth / (MIDDLE * depth.max()), 1)  # frames and backgrounds lie at the rim
    (x, y, ours), (u, v, theirs) = _edges(overlay.ours), _edges(overlay.theirs)
    cosines = (x * u + y * v) / (ours * theirs + 0.1)
    gain = ((_mean(ours, middle) + 0.1) / (_mean(theirs, middle) + 0.1)) ** 0.5
    ours, theirs = (ours / gain) ** 2, (theirs * gain) ** 2
    either, both = (
        power / (power + FAINT**2) for power in (np.maximum(ours, theirs), np.minimum(ours, theirs))
    )
    either *= shared
    edged = cv2.blur(either, WINDOW)
    nearby = (cv2.blur(cosines * either, WINDOW) / (edged + 1e-3)).clip(0, 1)
    soft = [cv2.blur(pixels, (5, 5)) for pixels in (overlay.ours, overlay.theirs)]
    # A window's bars and text are few colours, and the picture in it is many.
    rarity = 1 / (np.maximum(*(_commonness(pixels, shared) for pixels in soft)) + RAREST)
    weights, firm = either * middle, nearby * nearby
    changed = _solid((nearby < DIFFERING) & (edged > 0.25) & shared)
    our_change, their_change = float(ours[changed].sum()), float(theirs[changed].sum())
    return Comparison(
        min(_mean(cosines, weights), _mean(cosines, weights * rarity)),
        _mean(cosines, both * middle),
        _mean(firm * firm, weights),
        _crossing(u, v, both * shared * cosines.clip(0)),
        min(_flat_share(pixels, shared) for pixels in (overlay.ours, overlay.theirs)),
        *_colors(soft, middle, middle * firm),
        float(changed.sum() / shared.sum()),
        abs(our_change - their_change) / (our_change + their_change + 1e-6),
    )


def _edges(pixels: Array) -> tuple[Array, Array, Array]:
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), (5, 5), BLUR)
    across, down = cv2.Sobel(grey, -1, 1, 0, ksize=1), cv2.Sobel(grey, -1, 0, 1, ksize=1)
    return across, down, cv2.magnitude(across, down)


def _mean(values: Array, weights: Array) -> float:
    return float(np.vdot(values, weights) / (weights.sum() + 1e-6))


def _commonness(pixels: Array, shared: Array) -> Array:
    """For each pixel, the share of the area that has about its colour."""
    bins: Array = cv2.transform((pixels >> 5).astype(np.uint16), np.array([[64.0, 8, 1]]))
    return (np.bincount(bins[shared], minlength=512) / shared.sum()).astype(np.float32).take(bins)


def _flat_share(pixels: Array, shared: Array) -> float:
    grey: Array = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    counts = np.bincount(grey[shared], minlength=256)
    return float(np.convolve(counts, np.ones(9)).max() / shared.sum())


def _crossing(across: Array, down: Array, weights: Array) -> float:
    """The weight of the edges along their weakest direction. A horizon alone fits too many pictures."""
    weights = weights / (across * across + down * down + 1e-6)
    xx, yy, xy = (
        np.vdot(across * across, weights),
        np.vdot(down * down, weights),
        np.vdot(across * down, weights),
    )
    return float(xx + yy - np.hypot(xx - yy, 2 * xy)) / 2


def _solid(mask: Array) -> Array:
    side = max(round(SPECK * mask.size**0.5) | 1, 3)
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((side, side), np.uint8)) > 0


def _colors(soft: list[Array], everywhere: Array, agreeing: Array) -> tuple[float | None, float | None]:
    """Colours as log ratios about their mean, so that neither shade nor white balance matters."""
    everywhere, agreeing = ((weights[::2, ::2].ravel() + 1e-9) for weights in (everywhere, agreeing))
    everywhere, agreeing = everywhere / everywhere.sum(), agreeing / agreeing.sum()
    ratios = []
    for pixels in soft:
        channels = pixels[::2, ::2].reshape(-1, 3).T.astype(np.float32, order="C")
        red, green, blue = np.log(channels + (0.15 * (channels @ everywhere).mean() + 2))
        ratios.append(np.stack([red - green, (red + green) / 2 - blue]))

    def centred(weights: Array) -> tuple[Array, Array, float, float]:
        ours, theirs = (ratio - (ratio @ weights)[:, None] for ratio in ratios)
        return ours, theirs, float((ours**2 @ weights).sum()), float((theirs**2 @ weights).sum())

    ours, theirs, our_spread, their_spread = centred(everywhere)
    if min(our_spread, their_spread) < GREY_SPREAD:
        return None, None
    likeness = float((ours * theirs @ everywhere).sum()) + LEAST_SPREAD
    likeness /= ((our_spread + LEAST_SPREAD) * (their_spread + LEAST_SPREAD)) ** 0.5
    ours, theirs, our_spread, their_spread = centred(agreeing)
    vividness = min(max((our_spread / (their_spread + 1e-9)) ** 0.5, 0.6), 1.5)
    return likeness, float(np.sqrt(((ours - vividness * theirs) ** 2).sum(0)) @ agreeing)
