"""Ingest and search at 10,000 images and beyond, beside the loop that a user would write instead.

    python benchmarks/scale.py IMAGES QUERIES STORES [--sizes 10000 100000] [--profile visual] [--peer]

IMAGES comes from make_images.py, and QUERIES holds photos that were not among its sources. The stores are
left in STORES; one that is already there is searched without being made again.
"""

import argparse
import os
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from make_images import FOLDER_SIZE
from measuring import (
    COMMAND,
    by_kind,
    heading,
    median_ms,
    process_seconds,
    recall,
    row,
    seconds,
    watch,
)

from roi_qdrant import ImageIndex, ImageRecord, Query, extract
from roi_qdrant.batching import batched
from roi_qdrant.engines.edge.cache import used_bytes
from roi_qdrant.search.candidates import Given
from roi_qdrant.search.pipeline import Search
from roi_qdrant.search.scoring import Intent

RECALL_QUERIES, FILTERED_QUERIES = 250, 40
TURN = 20  # queries


def recalls(store: Path, paths: list[Path]) -> str:
    """Against all features in memory, since `exact=True` would read the whole store for each query."""

    def share(query: Query) -> float:
        best = {hit.id for hit in Search(library.parts, Intent((query,))).hits(everything, 20)}
        return len(best & {hit.id for hit in index.search(query, limit=20)}) / 20

    with ImageIndex.open(store) as index:
        library = index._library
        everything = Given(library, [*library.store.stream(["packed"])])
        kinds = by_kind(paths[:: max(len(paths) // RECALL_QUERIES, 1)]).values()
        return " / ".join(f"{np.mean([share(index.describe(**one)) for one in some]):.3f}" for some in kinds)


def measure(folders: list[Path], queries: list[Path], store: Path, profile: str) -> dict[str, str]:
    figures, count = {}, FOLDER_SIZE * len(folders)
    ingest = [*COMMAND, "ingest", *folders, "--store", store, "--profile", profile]
    if not store.exists():
        usage = watch(*ingest)
        figures["Ingest with its graph, ms an image"] = f"{1000 * usage.seconds / count:.2f}"
        figures["Peak memory of ingest, MB"] = f"{usage.peak:.0f}"
    figures["Disk, KB an image"] = f"{used_bytes(store) / count / 1000:.1f}"
    figures["A re-run with nothing changed, s"] = f"{process_seconds(*ingest, repeats=3):.2f}"
    with ImageIndex.open(store) as index:
        index.search(queries[0])
        figures["Adding ten images, s"] = f"{seconds(index.ingest, queries[:10]):.2f}"
        index.remove(queries[:10])
    search = [*COMMAND, "search", "--store", store]
    figures["A whole search process, s"] = f"{process_seconds(*search, queries[0]):.2f}"
    figures["Peak memory of 300 searches, MB"] = f"{watch(*search, *queries[:300]).peak:.0f}"
    return figures


def measure_searches(stores: list[Path], queries: list[Path], columns: list[dict[str, str]]) -> None:
    """The sizes take turns, so that a slow spell of the machine falls on all."""
    with ExitStack() as stack:
        indexes = [stack.enter_context(ImageIndex.open(store)) for store in stores]
        for name, some in by_kind(queries).items():
            times: list[list[float]] = [[] for _ in stores]
            for turn in batched(some, TURN):
                for index, own in zip(indexes, times, strict=True):
                    own += [1000 * seconds(index.search, **query) for query in turn]
            for column, own in zip(columns, times, strict=True):
                warm = np.percentile(own[TURN:], [50, 99])
                column[f"Search by {name}, median / 99th percentile, ms"] = "{:.1f} / {:.1f}".format(*warm)


def measure_filters(folder: Path, queries: list[Path], store: Path) -> None:
    paths = sorted(folder.iterdir())
    draws = np.random.default_rng(0).permutation(len(paths)).tolist()
    kinds = by_kind(queries[:: len(queries) // FILTERED_QUERIES]).values()
    heading("A filter that keeps", "hits of 20", "recall, image / box")
    with ImageIndex.open(store) as index:
        index.ingest(
            ImageRecord(path, metadata={"draw": draw}) for path, draw in zip(paths, draws, strict=True)
        )
        for share in (0.5, 0.1, 0.01, 0.001):
            where = f"draw<{round(share * len(paths))}"
            fewest = min(len(index.search(**one, limit=20, where=where)) for some in kinds for one in some)
            shares = (recall(index, [one | {"where": where} for one in some]) for some in kinds)
            row(f"{share:.1%}", fewest, " / ".join(f"{found:.3f}" for found in shares))


def measure_peer(folder: Path, queries: list[Path], ours: Path, profile: str) -> dict[str, str]:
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

    def search(path: Path) -> None:
        client.query_points("images", vector(path), limit=10)

    with tempfile.TemporaryDirectory() as store, closing(QdrantClient(path=store)) as client:
        ingest_ms = 1000 * seconds(ingest) / len(paths)
        with ImageIndex.open(ours) as index:  # in turns, so that a slow spell falls on both
            turns = [
                [median_ms(one, some) for one in (search, index.search)] for some in batched(queries, TURN)
            ]
    return {
        "Peer: ingest, ms an image": f"{ingest_ms:.2f}",
        "Peer: search by image, beside ours, ms": "{:.1f} / {:.1f}".format(*np.median(turns, axis=0)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("images", "queries", "stores"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--profile", default="visual")
    parser.add_argument("--peer", action="store_true", help="also time the plain loop, at 10,000")
    parser.add_argument("--filters", action="store_true", help="also measure selective filters")
    options = parser.parse_args()
    folders, queries = sorted(options.images.iterdir()), sorted(options.queries.rglob("*.jpg"))
    stores, columns = [options.stores / f"{options.profile}-{size}" for size in options.sizes], []
    for size, store in zip(options.sizes, stores, strict=True):
        columns.append(measure(folders[: size // FOLDER_SIZE], queries, store, options.profile))
        if options.peer and size == FOLDER_SIZE:
            columns[-1] |= measure_peer(folders[0], queries, store, options.profile)
        columns[-1]["Recall, by image / by box"] = recalls(store, queries)
    measure_searches(stores, queries, columns)
    heading(options.profile, *(f"{size:,}" for size in options.sizes))
    for name in dict.fromkeys(name for column in columns for name in column):
        row(name, *(column.get(name, "") for column in columns))
    if options.filters:
        measure_filters(folders[0], queries, options.stores / "filters")
