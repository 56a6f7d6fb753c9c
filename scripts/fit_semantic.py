"""Fit the `semantic` profile's projections on a folder of photos. No label, box or class is read.

    python scripts/fit_semantic.py DATA/objects/images
    python scripts/fit_semantic.py DATA/objects/images --model facebook/dinov2-base --count 300

The shipped files come from these commands, on photos of PASCAL VOC 2007. Colours are fitted along with the
default model. After refitting, raise `SemanticProfile.version` and pin the tests' values again.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from roi_qdrant.encoders.dinov2 import DEFAULT_MODEL, Dinov2Encoder, projection_file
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


def measure(encoder: Dinov2Encoder, path: Path, mean: Array, rng: np.random.Generator) -> dict[str, Array]:
    """One photo's raw vectors and histograms, and how a few parts change when seen close up, mirrored."""
    pixels = decode(path).pixels
    raw = encoder.raw_tokens(pixels, SemanticProfile().patches)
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


def summary_axes(summaries: Array, vectors: Array) -> Array:
    """The summaries are too few to show every direction that matters, so the regions have an equal say."""
    moment = sum(scatter(samples - samples.mean(axis=0)) for samples in (summaries, vectors))
    return np.linalg.eigh(moment)[1][:, ::-1][:, : Dinov2Encoder.summary_width]


def save_colors(found: dict[str, Array]) -> None:
    colors = {}
    for space, width in (("region", regions.REGION_COLORS), ("global", regions.GLOBAL_COLORS)):
        colors[f"{space}_mean"] = found[space].mean(axis=0)
        colors[f"{space}_axes"] = principal_axes(found[space], width, COLOR_WHITENING).astype(np.float16)
    np.savez(COLOR_FILE, **colors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--count", type=int, help="use only the first so many photos")
    args = parser.parse_args()
    encoder, paths = Dinov2Encoder(args.model), sorted(args.photos.glob("*.jpg"))[: args.count]
    # Segmenting needs centred tokens, so a rough mean comes first.
    samples = [encoder.raw_tokens(decode(path).pixels, 256).patches for path in paths[::20]]
    rough_mean = np.mean([unit(patches).mean(axis=(0, 1)) for patches in samples], axis=0)
    rng = np.random.default_rng(0)
    photos = [measure(encoder, path, rough_mean, rng) for path in paths]
    found = {name: np.concatenate([photo[name] for photo in photos]) for name in photos[0]}
    owners = np.repeat(np.arange(len(photos)), [len(photo["vectors"]) for photo in photos])

    arrays = {
        "mean": found["vectors"].mean(axis=0),
        "axes": token_axes(found["vectors"], owners, found["changes"]).astype(np.float16),
        "summary_mean": found["summaries"].mean(axis=0),
    }
    if (width := len(rough_mean)) > encoder.summary_width:
        arrays["summary_axes"] = summary_axes(found["summaries"], found["vectors"]).astype(np.float16)
    np.savez(projection_file(width), **arrays)
    if args.model == DEFAULT_MODEL:
        save_colors(found)


if __name__ == "__main__":
    main()
