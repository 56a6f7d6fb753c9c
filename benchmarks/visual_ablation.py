"""The `visual` profile with one part taken out at a time, as Markdown tables.

    OPENBLAS_NUM_THREADS=1 python benchmarks/visual_ablation.py DATA

DATA holds corel1k, corel2500, objects, logos, crops and salient. Search is exhaustive and in memory.
A projection is fitted again, on objects/images, whenever its input or its method changes.
"""

import argparse
import csv
import runpy
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from measuring import heading, row

from roi_qdrant.evaluation import Example, LabelledSet
from roi_qdrant.features.boxes import to_boxes
from roi_qdrant.images.decode import decode
from roi_qdrant.models import FIRST, FeatureStack, Query
from roi_qdrant.profiles import resolve_profile
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.profiles.visual import matching, object_saliency, placing, tiles
from roi_qdrant.profiles.visual import profile as visual
from roi_qdrant.profiles.visual.descriptor import ASPECTS, describe, shipped_projections
from roi_qdrant.profiles.visual.histograms import histograms, to_canvas
from roi_qdrant.search.scoring import Intent, Likeness, score_stack

FIT = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "fit_visual.py"))
VISUAL, PAPER = resolve_profile("visual"), resolve_profile("paper")
MAX_QUERIES, DEPTH = 500, 100
COLUMNS = ("Corel-1K P@20", "Corel-2500 P@20", "Logos mAP", "Logos located", "Crops first", "Crops IoU")


def iou(a, b):
    shared = np.prod(
        np.maximum(np.minimum(np.add(a[:2], a[2:]), np.add(b[:2], b[2:])) - np.maximum(a[:2], b[:2]), 0)
    )
    return shared / (np.prod(a[2:]) + np.prod(b[2:]) - shared)


@cache
def picture(path, box=None):
    return decode(path, VISUAL.side, box)


@cache
def samples(data):
    return FIT["measure"](sorted((data / "objects" / "images").glob("*.jpg")))


def remembered(canvas, corners, grid, known={}):  # noqa: B006  most variants count the same histograms
    key = hash(canvas.opponent.tobytes()), corners.tobytes()
    if key not in known:
        known[key] = histograms(canvas, corners, grid)
    return known[key]


def answers(profile, labelled):
    """For each query: whether each hit is right, how many could be, and the IoU of the first ten's boxes."""
    paths, members = labelled.paths, labelled.members()
    features = {path: profile.extract(picture(path)) for path in paths}
    stack = FeatureStack.of([*features.values()])
    for path, label, box in labelled.queries:
        asked = Query(profile.extract_box(picture(path, box), box), box) if box else Query(features[path])
        (query,) = Likeness(Parts((profile,)), Intent((asked,)), {FIRST: stack}, None).expanded().positive
        scored = score_stack(profile, query, stack)
        order = [n for n in np.argsort(-scored.scores)[: DEPTH + 1] if paths[n] != path][:DEPTH]
        truth = members[label]
        boxes = profile.locate(query, stack, scored.similarities, np.array(order[:10])) if box else []
        overlaps = [
            max((iou(found, true) for true in truth.get(paths[n], ())), default=0)
            for n, found in zip(order, boxes, strict=False)
        ]
        yield np.array([paths[n] in truth for n in order]), len(truth.keys() - {path}), overlaps


def load_crops(data):
    """Each crop is a box query with a label of its own, which its source alone has."""
    images, truth, queries = data / "objects" / "images", [], []
    with (data / "crops" / "sources.csv").open(newline="") as file:
        for line in csv.DictReader(file):
            path, box = str(data / "crops" / "images" / line["file"]), ("x", "y", "width", "height")
            truth.append(Example(str(images / line["source"]), path, tuple(int(line[key]) for key in box)))
            queries.append(Example(path, path, (0, 0, *picture(path).size)))
    return LabelledSet([*map(str, sorted(images.glob("*.jpg")))], truth, queries, {})


@cache
def sets(data):
    corel = (LabelledSet.load(data / name).sample(MAX_QUERIES) for name in ("corel1k", "corel2500"))
    logos = LabelledSet.load(*(data / "logos" / name for name in ("images", "boxes.csv", "queries.csv")))
    return *corel, logos, load_crops(data)


def search_figures(data, profile=VISUAL):
    *corel, logos, crops = ([*answers(profile, labelled)] for labelled in sets(data))
    precisions = [(right * right.cumsum() / np.arange(1, DEPTH + 1)).sum() / n for right, n, _ in logos]
    return [
        *(np.mean([right[:20] for right, _, _ in each]) for each in corel),
        np.mean(precisions),
        np.mean(np.array([overlaps for _, _, overlaps in logos]) >= 0.5),
        np.mean([right[0] for right, _, _ in crops]),
        np.mean([overlaps[0] for _, _, overlaps in crops]),
    ]


@contextmanager
def refitted(data, without=(), width=None, **method):
    aspects = {
        level: tuple(
            aspect._replace(
                histograms=tuple(name for name in aspect.histograms if name not in without),
                width=(width or {}).get(level, aspect.width),
            )
            for aspect in pair
        )
        for level, pair in ASPECTS.items()
    }
    changed = {
        level: [a for a in pair if method or a not in ASPECTS[level]] for level, pair in aspects.items()
    }
    projections = dict(shipped_projections())
    with patch.dict(ASPECTS, changed):
        projections |= FIT["fit"](samples(data), **method)
    with patch.dict(ASPECTS, aspects), patch.object(visual, "shipped_projections", lambda: projections):
        yield


def search_variants(data):
    def whole_only(size):
        return tiles.tiling(size)._replace(corners=np.empty((0, 4)))

    yield "Nothing (as shipped)", ExitStack()
    yield "Query expansion", patch.object(matching, "expand", lambda *_: None)
    yield "The global vector's share of the score", patch.object(matching, "_GLOBAL_SHARE", 0)
    yield "The tiles", patch.object(visual, "tiling", whole_only)
    yield "The detected region", patch.object(visual, "main_object", lambda _: tiles.WHOLE[0])
    yield "Describing a box at the tiles' scale", patch.object(visual, "BOX_SCALE", 1)
    yield "The sketch", patch.object(placing, "_SKETCHED", 0)
    yield "Box voting", patch.multiple(placing, _TEMPERATURE=1e-6, _RESHAPING=0)
    yield "Damping (plain PCA)", refitted(data, shrinkage=1e6)
    yield "Whitening", refitted(data, whitening={"global": 0, "region": 0})
    yield "Half of each vector", refitted(data, width={"global": 64, "region": 20})
    for names in (
        ("hsv",),
        ("contrast",),
        ("red patterns",),
        ("tones",),
        ("edges across", "edges down"),
        ("dark patterns", "light patterns"),
        ("bands",),
        ("edge layout",),
    ):
        yield f"Histogram: {', '.join(names)}", refitted(data, names)


def finder_variants():
    def flat(cells):
        return np.ones(cells.shape[:2], np.float32)

    def of_itti(each):
        return to_boxes(object_saliency.main_object(itti_square(each))[None], each.size)[0]

    def itti_square(each):
        return cv2.resize(PAPER.saliency(each), (32, 32), interpolation=cv2.INTER_AREA)

    def joined(each):
        product = VISUAL.saliency(each) * np.sqrt(itti_square(each))
        return to_boxes(object_saliency.main_object(product / product.max())[None], each.size)[0]

    def ours(each):
        return to_boxes(object_saliency.main_object(VISUAL.saliency(each))[None], each.size)[0]

    def of_paper(each):
        return max(PAPER.extract(each).regions, key=lambda region: region.weight).box

    yield "As shipped", ours, ExitStack()
    yield "Without wavelet variance", ours, patch.object(object_saliency, "_BUSYNESS_GAIN", 0)
    yield "Without border contrast", ours, patch.object(object_saliency, "border_contrast", flat)
    yield "Without enclosure", ours, patch.object(object_saliency, "enclosure", flat)
    yield "Without the centre prior", ours, patch.object(object_saliency, "_CENTRE_PRIOR", np.float32(1))
    yield "Times the root of paper B's saliency map", joined, ExitStack()
    yield "Paper B's saliency map, under our threshold", of_itti, ExitStack()
    yield "Paper A's largest region", of_paper, ExitStack()
    yield "The whole picture", lambda each: (0, 0, *each.size), ExitStack()


def print_costs(data):
    """CPU time over that of `cv2.imread`, each the least of three passes."""

    def cost(step, inputs):
        passes = []
        for _ in range(3):
            started = time.process_time()
            for one in inputs:
                step(one)
            passes.append(time.process_time() - started)
        return min(passes) / len(inputs)

    paths = sets(data)[0].paths[::5]
    pictures, (corners, grid, _) = [*map(picture, paths)], tiles.tiling((3, 2))
    corners = np.vstack([tiles.WHOLE, tiles.WHOLE, corners])
    canvases = [to_canvas(each.pixels) for each in pictures]
    counted = [histograms(canvas, corners, grid) for canvas in canvases]
    stack, box = FeatureStack.of([*map(VISUAL.extract, pictures)]), (40, 40, 150, 130)
    queries = [Query(VISUAL.extract_box(each, box), box) for each in pictures]
    scored = [(query, score_stack(VISUAL, query, stack)) for query in queries]
    shares = np.full(len(corners), 1 / len(corners), np.float32)

    def project(found):
        describe("global", found, shipped_projections(), shares)
        describe("region", found, shipped_projections())

    def locate(pair):
        VISUAL.locate(pair[0], stack, pair[1].similarities, np.argsort(-pair[1].scores)[:10])

    heading("Step", "Time")
    unit = cost(cv2.imread, paths)
    for name, step, inputs in (
        ("Decode and extract, in all", lambda path: VISUAL.extract(decode(path, VISUAL.side)), paths),
        (
            "Finding the main object",
            lambda each: object_saliency.main_object(VISUAL.saliency(each)),
            pictures,
        ),
        ("Histograms", lambda canvas: histograms(canvas, corners, grid), canvases),
        ("Projections", project, counted),
        (
            "Expanding a box query",
            lambda q: VISUAL.expand(q[0], stack, q[1].similarities, q[1].scores),
            scored,
        ),
        ("Placing the boxes of 10 hits", locate, scored),
    ):
        row(name, f"{cost(step, inputs) / unit:.1f}×")


def print_row(name, *shares):
    row(name, *(f"{100 * share:.1f}" for share in shares))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data.resolve()

    cv2.setNumThreads(1)
    print_costs(data)

    heading("Region finder", "IoU")
    masks = sorted((data / "salient" / "masks").glob("*.png"))
    objects = [cv2.boundingRect(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) for path in masks]
    pictures = [picture(data / "salient" / "images" / f"{path.stem}.jpg") for path in masks]
    for name, find, change in finder_variants():
        with change:
            print_row(name, np.mean([*map(iou, map(find, pictures), objects, strict=True)]))

    heading("Taken out", *COLUMNS)
    with patch.object(visual, "histograms", remembered):
        for name, change in search_variants(data):
            with change:
                print_row(name, *search_figures(data))


if __name__ == "__main__":
    main()
