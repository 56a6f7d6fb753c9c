"""Mine a detector's training set by words: python examples/training_set.py PHOTOS OUT "a cat" "a cup" """

import sys

from roi_qdrant import ImageIndex, Words
from roi_qdrant.exporting import write_yolo

photos, out, *classes = sys.argv[1:]

with ImageIndex.open("mining-store", profile="words") as index:
    index.ingest(photos)
    found = {name: index.search(Words(name), limit=1000, min_score=0.5) for name in classes}

write_yolo(found, out)
for name, hits in found.items():
    print(f"{name}: {sum(len(hit.boxes) for hit in hits)} boxes in {len(hits)} photos")
