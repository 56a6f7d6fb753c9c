"""Install the package, then ingest and search the photographs that come with scikit-image."""

import shutil
import subprocess

from environment import PYTHON, ROOT, install, python

OUTPUT = ROOT / "demo-output"
PHOTOS = (
    "astronaut.png brick.png camera.png chelsea.png coffee.png coins.png grass.png gravel.png "
    "hubble_deep_field.jpg ihc.png moon.png motorcycle_left.png motorcycle_right.png retina.jpg rocket.jpg"
)


def show(command: str) -> None:
    print(f"\n$ roi-qdrant {command}", flush=True)
    python("-m", "roi_qdrant", *command.split(), "--store", "store", folder=OUTPUT)


install("demo")
data = subprocess.check_output([PYTHON, "-c", "import skimage.data; print(skimage.data.data_dir)"], text=True)
(OUTPUT / "photos").mkdir(parents=True, exist_ok=True)
for name in PHOTOS.split():
    shutil.copy(f"{data.strip()}/{name}", OUTPUT / "photos")
show("ingest photos")
show("search photos/motorcycle_left.png --box 300,150,220,200 --limit 4 --sheet sheet.png")
print(f"\nEach line is a rank, a score, the box that matched, and a file. See {OUTPUT / 'sheet.png'}")
