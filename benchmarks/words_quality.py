"""Searches by words on a set with boxes: in several wordings, and under one threshold.

    python benchmarks/words_quality.py DATA/objects
    python benchmarks/words_quality.py DATA/logos --words "{} logo"

The set holds `images/` and `boxes.csv`. Labels are asked as `words_names.csv` words them, if it has them;
a language model wrote its sentences and translations. For the thresholds each label is asked twice: among
all the photos, and among those that do not show it.
"""

import argparse
import csv
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from measuring import heading, row
from occurrences import iou, table

from roi_qdrant import ImageIndex, Words
from roi_qdrant.search.options import MAX_LIMIT

DEPTH, THRESHOLDS = 100, (0.4, 0.5, 0.6, 0.7, 0.8)


def wordings(labels, template):
    """For each wording, the text of each label."""
    with Path(__file__).with_name("words_names.csv").open(encoding="utf-8", newline="") as file:
        known = {one.pop("label"): one for one in csv.DictReader(file)}
    texts = {"English": {one: template.format(known.get(one, {}).get("English", one)) for one in labels}}
    for label in labels:
        for wording, text in known.get(label, {}).items():
            if text and wording != "English":
                texts.setdefault(wording, {})[label] = text
    return texts


def quality(hits, truth):
    """Average precision, and the share of the first ten hits that are right and rightly boxed."""
    boxes = [truth.get(Path(hit.path).name, []) for hit in hits]
    right = np.array([bool(one) for one in boxes])
    precision = (right * right.cumsum() / np.arange(1, len(right) + 1)).sum() / min(len(truth), DEPTH)
    located = [
        any(iou(hit.box, box) >= 0.5 for box in one) for hit, one in zip(hits[:10], boxes, strict=False)
    ]
    return precision, np.mean(located)


def thresholds(index, texts, truth):
    right, wrong = [], []  # for each label, the scores of the photos that show it, and of the others
    for label, text in texts.items():
        hits = index.search(Words(text), limit=MAX_LIMIT, exact=True)
        right.append(np.array([hit.score for hit in hits if Path(hit.path).name in truth[label]]))
        wrong.append(np.array([hit.score for hit in hits if Path(hit.path).name not in truth[label]]))
    heading("`min_score`", "Precision", "Recall", "Is there, and gets a right hit", "Is not, and gets none")
    for least in THRESHOLDS:
        found, mistaken = (np.array([(one >= least).sum() for one in kind]) for kind in (right, wrong))
        shares = found.sum() / max(found.sum() + mistaken.sum(), 1), found.sum() / sum(map(len, right))
        counts = np.count_nonzero(found), np.count_nonzero(mistaken == 0)
        row(least, *(f"{100 * one:.0f}" for one in shares), *(f"{one} of {len(texts)}" for one in counts))
    print(f"\nThe median score of an unrelated photo is {np.median(np.concatenate(wrong)):.2f}.")


def measure(index, folder, template):
    truth = defaultdict(lambda: defaultdict(list))
    for file, label, box in table(folder / "boxes.csv"):
        truth[label][file].append(box)
    texts = wordings([*truth], template)
    heading("Wording", "mAP", "Located")
    for wording, asked in texts.items():
        figures = [quality(index.search(Words(text), limit=DEPTH), truth[one]) for one, text in asked.items()]
        row(wording, *(f"{100 * mean:.1f}" for mean in np.mean(figures, axis=0)))
    thresholds(index, texts["English"], truth)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--profile", default="words")
    parser.add_argument("--words", metavar="TEMPLATE", default="{}", help="each label is put in place of {}")
    parser.add_argument("--store", help="keep the index here, for another run")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ImageIndex.open(options.store or scratch, profile=options.profile) as index,
    ):
        index.ingest(options.set / "images")
        measure(index, options.set, options.words)
