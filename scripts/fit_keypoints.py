"""Fit the projection and the vocabulary of `keypoints`, from folders of photos without labels.

    python scripts/fit_keypoints.py DATA/salient/images DATA/corel2500

Each photo is seen again through a random warp and a random camera. The projection keeps what the two
views of a keypoint share. A new fit changes every stored keypoint, so it needs a new version of the part.
"""

import argparse
import string
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from roi_qdrant.features.vectors import unit
from roi_qdrant.profiles.keypoints.extraction import described_peaks, working_grey
from roi_qdrant.profiles.keypoints.patches import LENGTH, mirrored
from roi_qdrant.profiles.keypoints.vocabulary import AXES, CENTRES, DIMENSIONS, PATH, Vocabulary, ruler

VIEWS_A_FOLDER = 600
LETTERED_SHARE = 0.15
SHRINKAGE = 0.002
EVENING = 0.35  # 0.5 would make all axes equally wide
ROUNDS, SAMPLE = 20, 100_000


def photos(folders: list[Path], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Grey photos, some with lettering, which photos of nature lack and packages are full of."""
    for folder in folders:
        for path in np.resize(rng.permutation(sorted(map(str, folder.rglob("*.jpg")))), VIEWS_A_FOLDER):
            grey = working_grey(cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB))
            for _ in range(8 * (rng.random() < LETTERED_SHARE)):
                text = "".join(rng.choice(list(string.ascii_letters + string.digits), 10))
                place, font, shade = rng.integers(0, grey.shape[::-1]), rng.integers(5), rng.integers(2) * 255
                cv2.putText(grey, text, place.tolist(), int(font), rng.uniform(0.5, 2), int(shade), 2)
            yield grey


def another_view(grey: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The photo slanted, scaled, blurred, relit and compressed, and the 2×3 matrix of the warp."""
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)[:, :2]
    linear = turn @ np.diag([1, rng.uniform(0.55, 1)]) @ turn.T * rng.uniform(0.8, 1.4)
    centre = np.array(grey.shape[::-1]) / 2
    matrix = np.column_stack([linear, centre - linear @ centre])
    view = cv2.warpAffine(grey, matrix, grey.shape[::-1], flags=cv2.INTER_CUBIC)
    view = cv2.GaussianBlur(view, (0, 0), rng.uniform(0.2, 1.2))
    view = 255 * (view / 255) ** np.exp(rng.normal(0, 0.35)) + rng.normal(0, 2, view.shape)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 90))]
    return cv2.imdecode(cv2.imencode(".jpg", view.clip(0, 255).astype(np.uint8), quality)[1], 0), matrix


def vectors_and_differences(grey: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A photo's gradient vectors, and how those that another view also finds differ there."""
    view, matrix = another_view(grey, rng)
    places, frames, vectors = described_peaks(grey, 330)
    seen_places, seen_frames, seen = described_peaks(view, 500)

    def warped(points: np.ndarray, shift: float) -> np.ndarray:
        return [1, 1j] @ matrix @ [points.real, points.imag, np.full(len(points), shift)]

    ours, theirs = np.nonzero(
        np.abs(warped(places, 1)[:, None] - seen_places) < 1 + 0.6 * np.abs(seen_frames)
    )
    alike = np.abs(np.log(warped(frames[ours], 0) / seen_frames[theirs])) < 0.5
    return np.vstack([vectors, seen[::3]]), vectors[ours[alike]] - seen[theirs[alike]]


def fit_projection(vectors: np.ndarray, differences: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whiten the differences, then keep the widest axes. Each axis is even or odd under a mirror."""
    flip = mirrored(np.eye(LENGTH))
    mean = (vectors.mean(0) + vectors.mean(0) @ flip) / 2
    total, noise = (rows.T @ rows / len(rows) for rows in (vectors - mean.astype(np.float32), differences))
    total, noise = ((moments + flip @ moments @ flip) / 2 for moments in (total, noise))
    variances, axes = np.linalg.eigh(noise)
    whitening = axes / np.sqrt(variances + SHRINKAGE * variances.max()) @ axes.T
    variances, axes = np.linalg.eigh(whitening @ total @ whitening)
    projection = (whitening @ axes / np.abs(variances) ** EVENING)[:, : -DIMENSIONS - 1 : -1]
    projection *= np.sign(projection[np.abs(projection).argmax(0), np.arange(DIMENSIONS)])
    mirror = np.sign((projection * (flip @ projection)).sum(0))
    order = np.argsort(-mirror, kind="stable")
    return mean, projection[:, order], mirror[order]


def assigned(rows: np.ndarray, centres: np.ndarray, mirror: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's centre, and the row as it faces that centre: mirrored, if that brings it nearer."""
    parts, nearness = np.array_split(rows, len(rows) // 500), ruler(centres, mirror)
    nearest = np.concatenate([(part @ nearness[:-1] + nearness[-1]).argmax(1) for part in parts])
    return nearest % CENTRES, np.where(nearest[:, None] < CENTRES, rows, rows * mirror)


def fit_centres(rows: np.ndarray, mirror: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    centres = rng.choice(rows, CENTRES, replace=False)
    for _ in range(ROUNDS):
        nearest, facing = assigned(rows[rng.integers(len(rows), size=SAMPLE)], centres, mirror)
        sums = np.stack([np.bincount(nearest, column, CENTRES) for column in facing.T], 1)
        centres = ((sums + centres) / (np.bincount(nearest, minlength=CENTRES)[:, None] + 1)).astype(
            np.float32
        )
    return centres


def fit_axes(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """One centre's widest axes, the mean reach along each, and the mean size of what is left."""
    axes = np.linalg.eigh(offsets.T @ offsets)[1][:, : -AXES - 1 : -1].T
    along = offsets @ axes.T
    reaches = np.abs(along).mean(0)
    return axes, reaches, np.abs(offsets - np.sign(along) * reaches @ axes).mean()


def fit(folders: list[Path]) -> Vocabulary:
    rng = np.random.default_rng(0)
    views = [vectors_and_differences(grey, rng) for grey in photos(folders, rng)]
    vectors, differences = map(np.vstack, zip(*views, strict=True))
    print(f"{len(vectors)} keypoints, {len(differences)} pairs of views")
    mean, projection, mirror = (table.astype(np.float32) for table in fit_projection(vectors, differences))
    descriptors = unit((vectors - mean) @ projection)
    centres = fit_centres(descriptors, mirror, rng)
    nearest, facing = assigned(descriptors, centres, mirror)
    cells = [fit_axes(facing[nearest == number] - centre) for number, centre in enumerate(centres)]
    return Vocabulary(mean, projection, mirror, centres, *map(np.array, zip(*cells, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    tables = vars(fit(parser.parse_args().folders))
    np.savez_compressed(PATH, **{name: table.astype(np.float16) for name, table in tables.items()})
