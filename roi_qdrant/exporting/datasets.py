"""Hits as labelled boxes, in the layouts that detectors are trained from."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.exporting.table import Results, as_pairs
from roi_qdrant.features.boxes import distinct
from roi_qdrant.fetching.urls import is_url
from roi_qdrant.images.decode import Page, decode
from roi_qdrant.models import Box, ImageId
from roi_qdrant.search.hits import Hit


class _Mark(NamedTuple):
    label: int
    box: Box
    score: float


@dataclass
class _Marked:
    hit: Hit
    marks: list[_Mark] = field(default_factory=list)


def coco_document(results: Results) -> dict[str, Any]:
    labels, images = _gathered(results)
    marks = [(number, mark) for number, image in enumerate(images, 1) for mark in image.marks]
    return {
        "info": {"description": "Boxes found by roi-qdrant. Nobody has checked them."},
        "licenses": [],
        "categories": [{"id": n, "name": name, "supercategory": ""} for n, name in enumerate(labels, 1)],
        "images": [_coco_image(number, image.hit) for number, image in enumerate(images, 1)],
        "annotations": [
            {"id": number, "image_id": image, "category_id": label + 1, "bbox": [*box], "score": score}
            | {"area": box[2] * box[3], "iscrowd": 0, "segmentation": []}
            for number, (image, (label, box, score)) in enumerate(marks, 1)
        ],
    }


def write_coco(results: Results, path: str | os.PathLike[str]) -> None:
    """One JSON file, which names the photos where they lie. Each name of `results` is a category."""
    Path(path).write_text(json.dumps(coco_document(results)))


def write_yolo(
    results: Results,
    folder: str | os.PathLike[str],
    unreadable: Callable[[ImageError], object] = ImageError.raised,
    *,
    fetch: Callable[[ImageId], Page] | None = None,
) -> None:
    """A new folder of `images`, `labels` and `data.yaml`. Each name of `results` is a class.

    Images at URLs need `fetch=index.file`.
    """
    folder = check_new_folder(Path(folder))
    labels, images = _gathered(results)
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True)
    # JSON is YAML too, and keeps a label such as "no" or "a: b" as text.
    description = {"path": str(folder.absolute()), "train": "images", "val": "images", "names": labels}
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in description.items()]
    (folder / "data.yaml").write_text("".join(lines), "utf-8", "replace")
    for number, image in enumerate(images, 1):
        try:
            _write_example(folder, number, image, fetch)
        except ImageError as error:
            unreadable(error)


def check_new_folder(folder: Path) -> Path:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} is not empty: a data set is written into a new folder")
    return folder


def _write_example(
    folder: Path, number: int, image: _Marked, fetch: Callable[[ImageId], Page] | None
) -> None:
    """Upright and as a JPEG, since trainers read few formats and differ over EXIF."""
    hit = image.hit
    if hit.path is None:
        raise ImageError(f"image {hit.id!r} was indexed without a file")
    if not is_url(hit.path):
        picture = decode(Page(hit.path, hit.page))
    elif fetch:
        picture = decode(fetch(hit.image_id or hit.id))
    else:
        raise ImageError("to write an image that is at a URL, pass fetch=index.file", hit.path)
    stem = f"{number:06}-" + re.sub(r"[^\w-]", "_", Path(hit.path).stem, flags=re.ASCII)[:80]
    Image.fromarray(picture.pixels).save(folder / "images" / f"{stem}.jpg", quality=95)
    boxes = np.array([mark.box for mark in image.marks], float)
    boxes[:, :2] += boxes[:, 2:] / 2
    rows = zip(image.marks, boxes / np.tile(hit.size or picture.size, 2), strict=True)
    lines = [f"{mark.label} {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n" for mark, (x, y, w, h) in rows]
    (folder / "labels" / f"{stem}.txt").write_text("".join(lines))


def _coco_image(number: int, hit: Hit) -> dict[str, Any]:
    width, height = hit.size or (0, 0)
    own = {"id": number, "file_name": hit.path or str(hit.id), "width": width, "height": height}
    return own | {"roi_qdrant_id": hit.id} | ({"page": hit.page} if hit.page else {})


def _gathered(results: Results) -> tuple[list[str], list[_Marked]]:
    """Each image once, and each thing in it once, though several queries of one label found it."""
    labels: dict[str, int] = {}
    images: dict[ImageId, _Marked] = {}
    for name, hits in as_pairs(results):
        label = labels.setdefault(name, len(labels))
        for hit in hits:
            if hit.box is None:
                raise InputError("a data set needs boxes, which only a search by image or by words gives")
            marks = images.setdefault(hit.image_id or hit.id, _Marked(hit)).marks
            marks += [_Mark(label, box, hit.score) for box in hit.boxes]
    for image in images.values():
        ranked = sorted(image.marks, key=lambda mark: -mark.score)
        by_label = [[one for one in ranked if one.label == n] for n in sorted({one.label for one in ranked})]
        image.marks = [own[n] for own in by_label for n in distinct([one.box for one in own])]
    return [*labels], [*images.values()]
