"""List the new pictures that hold one of your marks: python examples/brand_monitor.py PICTURES MARKS"""

import sys
from datetime import UTC, datetime
from pathlib import Path

from roi_qdrant import ImageIndex
from roi_qdrant.exporting import write_csv

pictures, marks = map(Path, sys.argv[1:])
last_run = Path("last-run.txt")
since = last_run.read_text() if last_run.exists() else "2000-01-01"

with ImageIndex.open("monitor-store", profile="visual+keypoints") as index:
    index.ingest(pictures)
    now = datetime.now(UTC)
    new = [f"@added>={since}", f"@added<{now.isoformat()}"]
    found = {mark.stem: index.search(mark, limit=1000, where=new, verify="only") for mark in marks.iterdir()}

write_csv(found, f"sightings-{now:%Y%m%d-%H%M%S-%f}.csv")
last_run.write_text(now.isoformat())  # last, so that a run that fails is made up for by the next
for name, hits in found.items():
    print(name, "was seen in", len(hits), "new pictures")
