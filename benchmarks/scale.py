"""Ingest and search at 10,000 images and beyond, beside the loop that a user would write instead.

    python benchmarks/scale.py IMAGES QUERIES STORES [--sizes 10000 100000] [--profile visual] [--peer]

IMAGES comes from make_images.py, and QUERIES holds photos that were not among its sources. The stores are
left in STORES; one that is already there is searched without being made again.
"""

import argparse
import os
import tempfile
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from make_images import FOLDER_SIZE
from measuring import COMMAND, heading, median_ms, process_seconds, random_box, recall, row, seconds, watch
from PIL import Image

from roi_qdrant import ImageIndex, ImageRecord, extract
from roi_qdrant.store.edge_cache import used_bytes

RECALL_QUERIES = 40


def measure(folders: list[Path], queries: list[Path], store: Path, profile: str) -> dict[str, str]:
    figures, count = {}, FOLDER_SIZE * len(folders)
    ingest = [*COMMAND, "ingest", *folders, "--store", store, "--profile", profile]
    if not store.exists():
        usage = watch(*ingest)
        figures["Ingest with its graph, ms an image"] = f"{1000 * usage.seconds / count:.2f}"
        figures["Peak memory of ingest, MB"] = f"{usage.peak:.0f}"
    figures["Disk, KB an image"] = f"{used_bytes(store) / count / 1000:.1f}"
    figures["A re-run with nothing changed, s"] = f"{process_seconds(*ingest, repeats=3):.2f}"
    whole = [{"image": path} for path in queries]
    boxed = [
        {"image": path, "box": random_box(Image.open(path).size, seed)} for seed, path in enumerate(queries)
    ]
    with ImageIndex.open(store) as index:
        for name, some in (("image", whole), ("box", boxed)):
            index.search_many([query["image"] for query in some[:20]])
            times = [1000 * seconds(index.search, **query) for query in some]
            figures[f"Search by {name}, median / 99th percentile, ms"] = "{:.1f} / {:.1f}".format(
                *np.percentile(times, [50, 99])
            )
            figures[f"Recall by {name}"] = f"{recall(index, some[:: len(some) // RECALL_QUERIES]):.3f}"
        figures["Adding ten images, s"] = f"{seconds(index.ingest, queries[:10]):.2f}"
        index.remove(queries[:10])
    search = [*COMMAND, "search", "--store", store]
    figures["A whole search process, s"] = f"{process_seconds(*search, queries[0]):.2f}"
    figures["Peak memory of 300 searches, MB"] = f"{watch(*search, *queries[:300]).peak:.0f}"
    return figures


def measure_filters(folder: Path, queries: list[Path], store: Path) -> None:
    paths = sorted(folder.iterdir())
    draws = np.random.default_rng(0).permutation(len(paths)).tolist()
    heading("A filter that keeps", "hits of 20", "recall, image / box", "ms")
    with ImageIndex.open(store) as index:
        index.ingest(
            ImageRecord(path, metadata={"draw": draw}) for path, draw in zip(paths, draws, strict=True)
        )
        for share in (0.5, 0.1, 0.01, 0.001):
            whole = [{"image": path, "where": f"draw<{round(share * len(paths))}"} for path in queries[::20]]
            boxed = [
                one | {"box": random_box(Image.open(one["image"]).size, n)} for n, one in enumerate(whole)
            ]
            fewest = min(len(index.search(**query, limit=20)) for query in whole + boxed)
            recalls = " / ".join(f"{recall(index, some):.3f}" for some in (whole, boxed))
            row(
                f"{share:.1%}",
                fewest,
                recalls,
                f"{median_ms(lambda query: index.search(**query), whole):.1f}",
            )


def measure_peer(folder: Path, queries: list[Path], profile: str) -> None:
    from qdrant_client import QdrantClient, models

    paths = sorted(folder.iterdir())

    def vector(path: Path) -> list[float]:
        return extract(path, profile).vector.tolist()

    def ingest() -> None:
        shape = models.VectorParams(size=len(vector(paths[0])), distance=models.Distance.COSINE)
        client.create_collection("images", shape)
        for first in range(0, len(paths), 256):
            batch = enumerate(paths[first : first + 256], first)
            points = [
                models.PointStruct(id=n, vector=vector(path), payload={"path": str(path)})
                for n, path in batch
            ]
            client.upsert("images", points)

    with tempfile.TemporaryDirectory() as store:
        client = QdrantClient(path=store)
        ingest_ms = 1000 * seconds(ingest) / len(paths)
        search_ms = median_ms(lambda path: client.query_points("images", vector(path), limit=10), queries)
        client.close()
    heading("Peer, 10,000 images", "ingest, ms an image", "search, ms")
    row("One vector an image in QdrantClient(path=...)", f"{ingest_ms:.2f}", f"{search_ms:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("images", "queries", "stores"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--profile", default="visual")
    parser.add_argument("--peer", action="store_true", help="also time the plain loop")
    parser.add_argument("--filters", action="store_true", help="also measure selective filters")
    options = parser.parse_args()
    folders, queries = sorted(options.images.iterdir()), sorted(options.queries.rglob("*.jpg"))
    columns = [
        measure(
            folders[: size // FOLDER_SIZE],
            queries,
            options.stores / f"{options.profile}-{size}",
            options.profile,
        )
        for size in options.sizes
    ]
    heading(options.profile, *(f"{size:,}" for size in options.sizes))
    for name in dict.fromkeys(name for column in columns for name in column):
        row(name, *(column.get(name, "") for column in columns))
    if options.peer:
        measure_peer(folders[0], queries, options.profile)
    if options.filters:
        measure_filters(folders[0], queries, options.stores / "filters")
