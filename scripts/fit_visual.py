"""Fit the `visual` profile's projections on a folder of photos. No label, box or class is read.

    python scripts/fit_visual.py DATA/objects/images

The shipped file comes from 1,200 photos of PASCAL VOC 2007. After refitting, raise `VisualProfile.version`.
"""

import argparse
from pathlib import Path

import numpy as np

from roi_qdrant.features.tiles import tiling
from roi_qdrant.images.decode import decode
from roi_qdrant.models import Array
from roi_qdrant.profiles.visual_descriptor import PROJECTION_FILE, WIDTHS, root_histograms, to_canvas

VIEWS = 8
SHRINKAGE = 0.5
WHITENING = 0.2
WHOLE = np.array([[0.0, 0, 1, 1]])


def another_view(pixels: Array, corners: Array, rng: np.random.Generator) -> Array:
    """Roughly the same box, as a query might show it: cut out, and perhaps mirrored or lit otherwise."""
    moved = (corners + rng.normal(0, 0.12, 4) * np.tile(corners[2:] - corners[:2], 2)).clip(0, 1)
    left, top, right, bottom = (moved * (pixels.shape[1::-1] * 2)).astype(int)
    view = pixels[top : max(bottom, top + 1), left : max(right, left + 1)]
    if rng.random() < 0.5:
        view = view[:, ::-1]
    if rng.random() < 0.5:
        gamma, gains = np.exp(rng.normal(0, 0.25)), np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04, 3))
        curves = (255 * gains * np.linspace(0, 1, 256)[:, None] ** gamma).clip(0, 255).astype(np.uint8)
        view = curves[view, np.arange(3)]
    return np.ascontiguousarray(view)


def measure(paths: list[Path]) -> dict[str, tuple[Array, Array]]:
    """For colour and for texture: the histograms of some tiles, and those of another view of each."""
    rng, tiles, views = np.random.default_rng(0), [], []
    for path in paths:
        picture = decode(path)
        corners, grid, enlargement = tiling(picture.size)
        corners = rng.permutation(np.vstack([WHOLE, corners]))[:VIEWS]
        tiles.append(root_histograms(to_canvas(picture.pixels, enlargement), corners, grid))
        views += [
            root_histograms(to_canvas(another_view(picture.pixels, box, rng)), WHOLE, (1, 1))
            for box in corners
        ]
    return {
        aspect: (np.vstack([one[aspect] for one in tiles]), np.vstack([one[aspect] for one in views]))
        for aspect in WIDTHS
    }


def fit(tiles: Array, views: Array, width: int) -> tuple[Array, Array]:
    """Damp the directions in which two views differ, then keep those with the most variance left."""
    changes = (views - tiles).astype(float)
    variances, directions = np.linalg.eigh(changes.T @ changes / len(changes))
    damping = directions / np.sqrt(variances + SHRINKAGE * variances.mean())
    samples = np.vstack([tiles, views])
    variances, directions = np.linalg.eigh(damping.T @ np.cov(samples, rowvar=False) @ damping)
    axes = damping @ (directions[:, ::-1][:, :width] / variances[::-1][:width] ** WHITENING)
    return samples.mean(axis=0), axes / np.abs(axes).max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    arrays = {}
    for aspect, pairs in measure(sorted(parser.parse_args().photos.glob("*.jpg"))).items():
        mean, axes = fit(*pairs, WIDTHS[aspect])
        arrays |= {f"{aspect}_mean": mean, f"{aspect}_axes": axes.astype(np.float16)}
    np.savez(PROJECTION_FILE, **arrays)


if __name__ == "__main__":
    main()
