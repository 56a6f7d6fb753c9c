"""Fit the `visual` profile's projections on a folder of photos. No label, box or class is read.

    python scripts/fit_visual.py DATA/objects/images

The shipped file comes from 1,200 photos of PASCAL VOC 2007. After refitting, raise `VisualProfile.version`.
"""

import argparse
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from roi_qdrant.features.vectors import Projection
from roi_qdrant.images.decode import decode
from roi_qdrant.models import Array
from roi_qdrant.profiles.visual.descriptor import ASPECTS, PROJECTION_FILE, Level
from roi_qdrant.profiles.visual.histograms import LAYOUT_GRID, Histograms, histograms, to_canvas
from roi_qdrant.profiles.visual.tiles import WHOLE, tiling

JITTER = 0.12
BOX_SCALES = (0.4, 0.16)  # either side of a tile's, since what a box holds is seldom just a tile's size
SHRINKAGE = 1.0
WHITENING = {"global": 0.35, "region": 0.25}

Samples = dict[str, Histograms]
"""Row by row: "tiles", and another view of each as the "global" and the "region" vector would meet it."""


def another_view(pixels: Array, corners: Array, rng: np.random.Generator) -> Array:
    """Roughly the same box, as a query might show it: cut out, perhaps mirrored, relit or recompressed."""
    moved = (corners + rng.normal(0, JITTER, 4) * np.tile(corners[2:] - corners[:2], 2)).clip(0, 0.999)
    left, top, right, bottom = (moved * (pixels.shape[1::-1] * 2)).astype(int)
    view = pixels[top : max(bottom, top) + 1, left : max(right, left) + 1]
    if rng.random() < 0.5:
        view = view[:, ::-1]
    if rng.random() < 0.5:
        gamma, gains = np.exp(rng.normal(0, 0.25)), np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04, 3))
        curves = (255 * gains * np.linspace(0, 1, 256)[:, None] ** gamma).clip(0, 255).astype(np.uint8)
        view = curves[view, np.arange(3)]
    if rng.random() < 0.5:
        file = io.BytesIO()
        Image.fromarray(view).save(file, "JPEG", quality=int(rng.integers(40, 90)))
        view = decode(file.getvalue()).pixels
    return np.ascontiguousarray(view)


def measure(paths: Iterable[Path]) -> Samples:
    rng = np.random.default_rng(0)
    rows: dict[str, list[Histograms]] = {"tiles": [], "global": [], "region": []}
    for path in paths:
        picture = decode(path, 256)
        tiles, grid, enlargement = tiling(picture.size)
        corners = np.vstack([WHOLE, tiles])
        rows["tiles"].append(histograms(to_canvas(picture.pixels, enlargement), corners, grid))
        for box in corners:
            view = another_view(picture.pixels, box, rng)
            for level, scale in (("global", 1), ("region", rng.choice(BOX_SCALES))):
                rows[level].append(histograms(to_canvas(view, scale), WHOLE, LAYOUT_GRID))
    return {
        kind: {name: np.vstack([one[name] for one in found]) for name in found[0]}
        for kind, found in rows.items()
    }


def fit_aspect(tiles: Array, views: Array, width: int, whitening: float, shrinkage: float) -> Projection:
    """Damp the directions in which two views differ, then keep those with the most variance left."""
    changes = views - tiles
    variances, directions = np.linalg.eigh((changes.T @ changes).astype(float) / len(changes))
    damping = directions / np.sqrt(variances + shrinkage * variances.mean())
    samples = np.vstack([tiles, views])
    covariance = np.cov(samples, rowvar=False, dtype=np.float32)
    variances, directions = np.linalg.eigh(damping.T @ covariance @ damping)
    axes = damping @ (directions[:, ::-1][:, :width] / variances[::-1][:width] ** whitening)
    return Projection(samples.mean(axis=0), (axes / np.abs(axes).max()).astype(np.float32))


def fit(
    samples: Samples, whitening: dict[Level, float] = WHITENING, shrinkage: float = SHRINKAGE
) -> dict[str, Projection]:
    return {
        aspect.name: fit_aspect(
            aspect.roots(samples["tiles"]),
            aspect.roots(samples[level]),
            aspect.width,
            whitening[level],
            shrinkage,
        )
        for level, aspects in ASPECTS.items()
        for aspect in aspects
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    if not (paths := sorted(parser.parse_args().photos.glob("*.jpg"))):
        parser.error("the folder has no .jpg files")
    arrays = {}
    for name, (mean, axes) in fit(measure(paths)).items():
        arrays |= {f"{name}_mean": mean, f"{name}_axes": axes.astype(np.float16)}
    np.savez(PROJECTION_FILE, **arrays)


if __name__ == "__main__":
    main()
