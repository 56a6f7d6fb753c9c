"""Fit the `paper` profile's PCA and write it into the package.

    python scripts/fit_paper.py DATA

DATA/objects/images holds the photos: the shipped files come from 1,200 of PASCAL VOC 2007.
Raise `PaperProfile.version` after a refit, because indexes hold vectors made with the old one.
"""

import argparse
from pathlib import Path

import numpy as np

from roi_qdrant.images.decode import decode
from roi_qdrant.profiles.paper import PaperProfile
from roi_qdrant.profiles.paper.vector import HALVES, projection_file

KEPT_VARIANCE = 0.96


def leading_axes(samples):
    """The fewest principal axes that hold KEPT_VARIANCE, each scaled so that its largest entry is +127."""
    variances, axes = np.linalg.eigh(np.cov(samples, rowvar=False))
    count = np.searchsorted(variances[::-1].cumsum() / variances.sum(), KEPT_VARIANCE) + 1
    axes = axes.T[::-1][:count]
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1, keepdims=True), axis=1)
    return np.rint(127 * axes / largest).astype(np.int8)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "objects" / "images"
    paths = sorted(folder.glob("*.jpg"))
    if not paths:
        parser.error(f"no .jpg files in {folder}")

    profile = PaperProfile()
    vectors = np.stack([profile.extract(decode(path, profile.side)).vector for path in paths])
    for map_count in (34, 38):  # the coarseness maps come last in each half
        arrays = {}
        for half, samples in zip(HALVES, np.hsplit(vectors, 2), strict=True):
            samples = samples[:, : map_count * profile.grid**2]
            arrays |= {f"{half}_centre": samples.mean(axis=0), f"{half}_axes": leading_axes(samples)}
            print(f"{map_count} maps, {half}: {len(arrays[f'{half}_axes'])} of {samples.shape[1]} dimensions")
        np.savez_compressed(projection_file(map_count), **arrays)


if __name__ == "__main__":
    main()
