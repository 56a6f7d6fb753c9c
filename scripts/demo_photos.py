"""Write scikit-image's public-domain and CC0 photographs to photos/, and resized parts of three to parts/."""

import shutil
from pathlib import Path

from PIL import Image
from skimage.data import data_dir

PHOTOS = (
    "astronaut.png brick.png camera.png chelsea.png coffee.png coins.png grass.png gravel.png "
    "hubble_deep_field.jpg ihc.png retina.jpg rocket.jpg"
)
PARTS = {
    "helmet.jpg": ("astronaut.png", (270, 320, 510, 510)),
    "spoon.jpg": ("coffee.png", (270, 170, 500, 370)),
    "eye.jpg": ("chelsea.png", (90, 50, 260, 190)),
}

for folder in ("photos", "parts"):
    Path(folder).mkdir(exist_ok=True)
for name in PHOTOS.split():
    shutil.copy(Path(data_dir, name), "photos")
for name, (source, corners) in PARTS.items():
    part = Image.open(Path("photos", source)).convert("RGB").crop(corners)
    part.resize((300, 300 * part.height // part.width)).save(Path("parts", name))
