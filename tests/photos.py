"""Drawn photos: seeded, distinct, and textured enough for every profile to tell apart."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image


def scene(seed, size=(192, 128)):
    """An RGB array: a cloudy background with a few shapes on it."""
    rng = np.random.default_rng(seed)
    width, height = size
    clouds = rng.integers(40, 216, 3) + rng.normal(0, 25, (4, 6, 3))
    pixels = cv2.resize(clouds.clip(0, 255).astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)
    for _ in range(4):
        centre = int(rng.uniform(0.1, 0.9) * width), int(rng.uniform(0.1, 0.9) * height)
        axes = int(rng.uniform(0.06, 0.2) * width), int(rng.uniform(0.06, 0.25) * height)
        cv2.ellipse(pixels, centre, axes, rng.uniform(0, 180), 0, 360, rng.integers(0, 256, 3).tolist(), -1)
    grain = rng.normal(0, rng.uniform(1, 10), (height, width, 1))
    return (pixels + grain).clip(0, 255).astype(np.uint8)


def with_badge(pixels, box):
    """A copy with a red and yellow chequered object in `box`."""
    x, y, width, height = box
    rows, columns = np.indices((height, width))
    squares = (rows * 6 // height + columns * 6 // width) % 2
    marked = pixels.copy()
    marked[y : y + height, x : x + width] = np.array([(220, 20, 20), (250, 230, 30)], np.uint8)[squares]
    return marked


def text_page(seed):
    rng, pixels = np.random.default_rng(seed), np.full((550, 425, 3), 255, np.uint8)
    for top in range(50, 510, 12):
        line = "".join(rng.choice([*"abcdeghknopqsuvxyz  "], 64))
        cv2.putText(pixels, line, (40, top), cv2.FONT_HERSHEY_SIMPLEX, 0.3, (0, 0, 0), 1, cv2.LINE_AA)
    return pixels


def save(pixels, path):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=92)
    return path


def write_photos(folder, count, first_seed=0):
    """`000.jpg`, `001.jpg`, ... named after their seeds."""
    seeds = range(first_seed, first_seed + count)
    return [save(scene(seed), Path(folder) / f"{seed:03}.jpg") for seed in seeds]
