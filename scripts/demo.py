"""Install the package, then ingest and search the photographs that come with scikit-image."""

from environment import ROOT, install, python

OUTPUT = ROOT / "demo-output"


def show(command: str) -> None:
    print(f"\n$ roi-qdrant {command}", flush=True)
    python("-m", "roi_qdrant", *command.split(), "--store", "store", folder=OUTPUT)


install("demo")
OUTPUT.mkdir(exist_ok=True)
python(ROOT / "scripts" / "demo_photos.py", folder=OUTPUT)
show("ingest photos")
show("search parts/helmet.jpg parts/spoon.jpg parts/eye.jpg --limit 3 --sheet sheet.png")
print(f"\nEach line is a rank, a score, the box that matched, and a file. See {OUTPUT / 'sheet.png'}")
