"""Fit the `semantic` profile's projections on a folder of photos. No label, box or class is read.

    python scripts/fit_semantic.py DATA/objects/images

The shipped files come from 1,200 photos of PASCAL VOC 2007. After refitting, raise `SemanticProfile.version`
and pin the tests' values again.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from roi_qdrant.encoders.dinov2 import PROJECTION_FILE, Dinov2Encoder
from roi_qdrant.features.boxes import to_boxes
from roi_qdrant.features.vectors import unit
from roi_qdrant.images.decode import decode
from roi_qdrant.models import Array
from roi_qdrant.profiles.semantic import SemanticProfile, regions
from roi_qdrant.profiles.semantic.regions import COLOR_FILE, patch_canvas, root_histograms

NEIGHBOURS = 10
CLOSE_UPS, CLOSE_UP_PATCHES, CLOSE_UP_WEIGHT = 2, 128, 0.5
SHRINKAGE = 1.0
COLOR_WHITENING = 0.25


def measure(path: Path, mean: Array, rng: np.random.Generator) -> dict[str, Array]:
    """One photo's raw vectors and histograms, and how a few parts change when seen close up, mirrored."""
    encoder, profile = Dinov2Encoder(), SemanticProfile()
    pixels = decode(path).pixels
    raw = encoder.raw_tokens(pixels, profile.patches)
    labels, masks, corners = regions.find_layout(raw._replace(patches=unit(raw.patches) - mean))
    parts, corners = masks[1:].astype(np.float32), corners[1:]
    vectors = pool(parts * raw.attention.ravel(), raw.patches)

    changes = []
    chances = np.sqrt(parts @ raw.attention.ravel(), dtype=float)
    mask_size = pixels.shape[1::-1]
    for part in rng.choice(len(parts), CLOSE_UPS, p=chances / chances.sum()):
        margin = (corners[part, 2:] - corners[part, :2]) / 6 + 0.05
        x, y, width, height = to_boxes(
            (corners[part] + np.r_[-margin, margin]).clip(0, 1), mask_size, nearest=True
        )
        window = np.s_[y : y + height, x : x + width]
        close = encoder.raw_tokens(cv2.flip(pixels[window], 1), CLOSE_UP_PATCHES)
        mask = cv2.flip(cv2.resize(parts[part].reshape(labels.shape), mask_size)[window], 1)
        mask = cv2.resize(mask, close.attention.shape[::-1], interpolation=cv2.INTER_AREA)
        changes.append(pool((mask * close.attention).reshape(1, -1), close.patches)[0] - vectors[part])

    extents = np.vstack([np.ones(labels.size, np.float32), parts])
    histograms = root_histograms(patch_canvas(pixels, labels.shape), extents / extents.sum(axis=1)[:, None])
    return {
        "vectors": vectors,
        "changes": np.array(changes),
        "summaries": unit(raw.summary)[None],
        "global": histograms[:1],
        "region": histograms[1:],
    }


def pool(weights: Array, patches: Array) -> Array:
    return weights @ unit(patches).reshape(weights.shape[1], -1) / weights.sum(axis=1, keepdims=True)


def neighbour_differences(vectors: Array, owners: Array) -> Array:
    """Each region less its nearest regions in other photos: mostly pose, light and position."""
    directions = unit(vectors - vectors.mean(axis=0))
    differences = []
    for rows in np.array_split(np.arange(len(vectors)), 20):
        cosines = np.where(owners[rows, None] == owners, -1, directions[rows] @ directions.T)
        nearest = np.argpartition(-cosines, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
        differences.append((vectors[rows, None] - vectors[nearest]).reshape(-1, vectors.shape[1]))
    return np.concatenate(differences)


def scatter(differences: Array) -> Array:
    """The second moment, scaled to a mean variance of 1."""
    moment = differences.T @ differences
    return moment * len(moment) / np.trace(moment)


def principal_axes(samples: Array, count: int, whitening: float = 0) -> Array:
    _, deviations, axes = np.linalg.svd(samples - samples.mean(axis=0), full_matrices=False)
    return axes[:count].T * (deviations[0] / deviations[:count]) ** (2 * whitening)


def token_axes(vectors: Array, owners: Array, changes: Array) -> Array:
    """Damp the directions in which like regions differ, then keep those with the most variance left."""
    nuisance = scatter(neighbour_differences(vectors, owners)) + CLOSE_UP_WEIGHT * scatter(changes)
    variances, directions = np.linalg.eigh(nuisance)
    damping = directions / np.sqrt(variances + SHRINKAGE)
    return damping @ principal_axes(vectors @ damping, Dinov2Encoder.patch_width)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    paths = sorted(parser.parse_args().photos.glob("*.jpg"))
    # Segmenting needs centred tokens, so a rough mean comes first.
    samples = [Dinov2Encoder().raw_tokens(decode(path).pixels, 256).patches for path in paths[::20]]
    rough_mean = np.mean([unit(patches).mean(axis=(0, 1)) for patches in samples], axis=0)
    rng = np.random.default_rng(0)
    photos = [measure(path, rough_mean, rng) for path in paths]
    found = {name: np.concatenate([photo[name] for photo in photos]) for name in photos[0]}
    owners = np.repeat(np.arange(len(photos)), [len(photo["vectors"]) for photo in photos])

    np.savez(
        PROJECTION_FILE,
        mean=found["vectors"].mean(axis=0),
        axes=token_axes(found["vectors"], owners, found["changes"]).astype(np.float16),
        summary_mean=found["summaries"].mean(axis=0),
    )
    colors = {}
    for space, width in (("region", regions.REGION_COLORS), ("global", regions.GLOBAL_COLORS)):
        colors[f"{space}_mean"] = found[space].mean(axis=0)
        colors[f"{space}_axes"] = principal_axes(found[space], width, COLOR_WHITENING).astype(np.float16)
    np.savez(COLOR_FILE, **colors)


if __name__ == "__main__":
    main()
