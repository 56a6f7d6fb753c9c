"""Ingest with the `semantic` profile, against `transformers` making one DINOv2 vector an image.

    pip install torch transformers
    python benchmarks/semantic_speed.py DATA/corel1k

Both use every core. Ingest is timed from opening a new store to closing it, so starting the workers and
loading the model count. `transformers` (fp32, 224 pixels) is loaded and warm, stores nothing, and gets
the better of two batch sizes.
"""

import argparse
import tempfile
import time
from pathlib import Path

from roi_qdrant import ImageIndex
from roi_qdrant.batching import batched
from roi_qdrant.encoders.dinov2 import DEFAULT_MODEL
from roi_qdrant.profiles import resolve_profile

BATCH_SIZES = (1, 16)
PEER_IMAGES = 160


def ingest_rate(paths: list[Path], profile: str) -> float:
    resolve_profile(profile).prepare()  # the download happens once on a machine
    with tempfile.TemporaryDirectory() as store:
        start = time.perf_counter()
        with ImageIndex.open(store, profile=profile) as index:
            added = index.ingest(paths).added
        return added / (time.perf_counter() - start)


def transformers_rate(paths: list[Path]) -> float:
    import torch
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(DEFAULT_MODEL)
    model = AutoModel.from_pretrained(DEFAULT_MODEL).eval()

    @torch.inference_mode()
    def rate(paths: list[Path], batch_size: int) -> float:
        start = time.perf_counter()
        for batch in batched(paths, batch_size):
            model(**processor([Image.open(path).convert("RGB") for path in batch], return_tensors="pt"))
        return len(paths) / (time.perf_counter() - start)

    rate(paths[:4], 2)
    return max(rate(paths, batch_size) for batch_size in BATCH_SIZES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("profiles", nargs="*", default=["semantic", "semantic:patches=576"])
    parser.add_argument("--images", type=int, default=1000)
    args = parser.parse_args()
    paths = sorted(args.photos.rglob("*.jpg"))[: args.images]
    if not paths:
        parser.error(f"no .jpg files under {args.photos}")

    rates = {f"`{profile}`": ingest_rate(paths, profile) for profile in args.profiles}
    peer = transformers_rate(paths[:PEER_IMAGES])
    print("| System | Images a second | Ratio |\n|---|---|---|")
    for name, rate in {"`transformers`, one vector": peer, **rates}.items():
        print(f"| {name} | {rate:.1f} | {rate / peer:.2f}× |")


if __name__ == "__main__":
    main()
