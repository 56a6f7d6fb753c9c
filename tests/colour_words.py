"""A part that reads words with no model: it knows the names of colours, and finds them in a grid."""

import os
from pathlib import Path

import numpy as np

from roi_qdrant import Features, ImageRecord, InputError, Profile, Query
from roi_qdrant.profiles import Space
from tests.photos import scene

COLOURS = {"red": (220, 20, 20), "green": (20, 220, 20), "blue": (20, 20, 220), "yellow": (220, 220, 20)}
GRID = 4


def painted(pixels, colour, *cells):
    """A copy with these (column, row) cells of the grid filled."""
    pixels = pixels.copy()
    for cell in cells:
        x, y, width, height = cell_box(cell, pixels.shape[1::-1])
        pixels[y : y + height, x : x + width] = COLOURS[colour]
    return pixels


def cell_box(cell, size=(192, 128)):
    width, height = size[0] // GRID, size[1] // GRID
    return cell[0] * width, cell[1] * height, width, height


def _features(size, boxes, colours):
    vectors, count = (np.array(colours, np.float32) - 128) / 160, len(boxes)
    return Features(
        size=size,
        vector=vectors.mean(axis=0),
        kinds=("tile",) * count,
        boxes=np.array(boxes),
        weights=np.full(count, 1 / count, np.float32),
        centroids=np.full((count, 2), 0.5, np.float32),
        colors=np.zeros((count, 6), np.float32),
        textures=np.zeros((count, 1), np.float32),
        vectors=vectors,
    )


class ColourWords(Profile):
    name = "colours"
    side = property(lambda self: 64)
    global_space = region_space = property(lambda self: Space(3, "euclid", "float32"))

    def extract(self, picture, boxes=()):
        cells = [cell_box(cell, picture.size) for cell in np.ndindex(GRID, GRID)]
        return _features(picture.size, cells, [np.median(picture.crop(box), axis=(0, 1)) for box in cells])

    def extract_box(self, picture, box):
        return _features(picture.size, [box], [np.median(picture.crop(box), axis=(0, 1))])

    def describe_words(self, text):
        if text not in COLOURS:
            raise InputError(f"{text!r} is no colour")
        return Query(_features((1, 1), [(0, 0, 1, 1)], [COLOURS[text]]), (0, 0, 1, 1))

    def similarities(self, query, stored):
        return np.exp(-4 * np.square(query.features.vectors[:, None] - stored.vectors).sum(axis=2))

    def further_boxes(self, query, stored, similarities, images):
        def of(rows):
            order = np.argsort(-similarities[0, rows], kind="stable")[1:]
            return [*map(tuple, stored.boxes[rows][order[similarities[0, rows][order] > 0.95]].tolist())]

        return [of(stored.rows(image)) for image in images]


def colour_records():
    """Dull pictures: one with a red cell, one with a blue one, and three with neither."""
    dull = [scene(n) // 4 + 96 for n in range(5)]
    pictures = [painted(dull[0], "red", (3, 0)), painted(dull[1], "blue", (1, 2)), *dull[2:]]
    return [ImageRecord(one, id) for id, one in zip(["red", "blue", "a", "b", "c"], pictures, strict=True)]


def as_plugin(folder):
    """The environment in which the command knows the part by its name."""
    plugin = folder / "site" / "colours-1.0.dist-info"
    plugin.mkdir(parents=True)
    (plugin / "METADATA").write_text("Metadata-Version: 2.1\nName: colours\nVersion: 1.0\n")
    (plugin / "entry_points.txt").write_text(
        "[roi_qdrant.profiles]\ncolours = tests.colour_words:ColourWords\n"
    )
    return {"PYTHONPATH": os.pathsep.join(map(str, [plugin.parent, Path(__file__).parents[1]]))}
