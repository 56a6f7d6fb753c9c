"""Time every feature through every interface that offers it, on a small index and a large one.

    python benchmarks/features.py IMAGES QUERIES [visual=100,10000 paper=100,2000 semantic=30,300]

IMAGES comes from make_images.py, and QUERIES holds photos that were not among its sources. Each cell is
milliseconds through Python / the command line / HTTP: a median for searches, and one run for the rest. The
attached collection is on the tests' stand-in for a server.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

import httpx
from measuring import COMMAND, heading, median_ms, row, run, seconds
from qdrant_client import QdrantClient, models

from roi_qdrant import ImageIndex, RegionFilter, Stored, Weights, extract
from roi_qdrant.evaluation import LabelledSet, evaluate
from tests.standin import StandIn
from tests.standin_rest import serve_rest

Times = dict[str, dict[str, float]]

COLORS = ("red", "green", "blue", "black", "white", "brown", "pink")
NESTED = {"should": [{"key": "color", "match": {"any": ["red", "blue"]}}, {"key": "n", "range": {"lt": 20}}]}
CANDIDATES = [{"id": number, "score": 1 - number / 200} for number in range(200)]
# Each kind of search as Python's arguments, the command's, and the form's fields.
SEARCHES: dict[str, tuple[dict[str, Any], list[str], dict[str, Any]]] = {
    "by image": ({}, [], {}),
    "by box": ({"box": (40, 30, 120, 110)}, ["--box", "40,30,120,110"], {"box": "40,30,120,110"}),
    "for 100 hits": ({"limit": 100}, ["--limit", "100"], {"limit": 100}),
    "with a negative example": ({"negative": Stored(1)}, ["--unlike-id", "1"], {"negative_id": 1}),
    "with weights": (
        {"weights": Weights(1, 0, 1)},
        ["--weights", "color=1,texture=0,position=1"],
        {"color": 1, "texture": 0, "position": 1},
    ),
    "with `where`": ({"where": "color=red"}, ["--where", "color=red"], {"where": "color=red"}),
    "with a filter": ({"filter": NESTED}, ["--filter", json.dumps(NESTED)], {"filter": json.dumps(NESTED)}),
    "in large regions": ({"regions": RegionFilter(0.3)}, ["--min-area", "0.3"], {"min_area": 0.3}),
    "with text": ({"text": "red"}, ["--text", "red"], {"text": "red"}),
    "folding copies": ({"fold_copies": True}, ["--fold-copies"], {"fold_copies": True}),
}


class Scene:
    """Photos in class folders, a table of their metadata, and a collection that names them."""

    def __init__(self, folder: Path, images: list[Path], url: str) -> None:
        self.folder, self.photos, self.table, self.url = folder, folder / "photos", folder / "table.csv", url
        names = [f"{COLORS[n % len(COLORS)]}/{n}.jpg" for n in range(len(images))]
        for name, image in zip(names, images, strict=True):
            (self.photos / name).parent.mkdir(parents=True, exist_ok=True)
            (self.photos / name).write_bytes(image.read_bytes())
        rows = (f"{name},{n},{n},{Path(name).parent}\n" for n, name in enumerate(names))
        self.table.write_text("file,id,n,color\n" + "".join(rows))
        client = QdrantClient(url, check_compatibility=False)
        client.create_collection("host", models.VectorParams(size=2, distance=models.Distance.DOT))
        client.upsert(
            "host",
            [models.PointStruct(id=n, vector=[1, n], payload={"file": name}) for n, name in enumerate(names)],
        )

    def python(self, store: str, profile: str | None, method: str, *arguments: Any, **options: Any) -> float:
        def call() -> None:
            with ImageIndex.open(self.folder / store, profile=profile) as index:
                getattr(index, method)(*arguments, **options)

        return 1000 * seconds(call)

    def command(self, store: str, *arguments: Any, input: str | None = None) -> float:
        return 1000 * seconds(run, *COMMAND, *arguments, "--store", self.folder / store, input=input)


def time_writes(scene: Scene, profile: str) -> Times:
    python, command, photos = scene.python, scene.command, scene.photos
    times = {}
    for name in ("ingest", "ingest, nothing changed"):
        times[name] = (
            python("a", profile, "ingest", photos, metadata=scene.table),
            command("b", "ingest", photos, "--metadata", scene.table, "--profile", profile),
        )
    times["attach"] = (
        python("attached", profile, "attach", "host", "file", photos, client=scene.url),
        command(
            "c",
            "attach",
            "host",
            "--path-key",
            "file",
            "--root",
            photos,
            "--source",
            scene.url,
            "--profile",
            profile,
        ),
    )
    times["copy"] = python("a", None, "copy", scene.folder / "d"), command("b", "copy", scene.folder / "e")
    times["reindex"] = python("d", None, "reindex"), command("e", "reindex")
    times["remove a seventh"] = (
        python("d", None, "remove", photos / "pink"),
        command("e", "remove", photos / "pink"),
    )
    times["evaluate, 100 queries"] = (
        1000 * seconds(evaluate, LabelledSet.load(photos), [profile], max_queries=100),
        1000 * seconds(run, *COMMAND, "evaluate", photos, "--profile", profile, "--max-queries", 100),
    )
    return {name: dict(zip(("python", "command"), pair, strict=True)) for name, pair in times.items()}


@contextmanager
def service(scene: Scene) -> Iterator[httpx.Client]:
    line = [*COMMAND, "serve", "--port", "0", "--json", "--allow-write", "--store", "e"]
    with subprocess.Popen(
        line, cwd=scene.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            with httpx.Client(
                base_url=json.loads(process.stdout.readline())["url"], trust_env=False, timeout=60
            ) as client:
                yield client
        finally:
            process.terminate()


def time_reads(scene: Scene, profile: str, queries: list[Path]) -> Times:
    def three(python: Any, command: Any, http: Any) -> dict[str, float]:
        ways = {"python": (python, queries), "command": (command, queries[:3]), "http": (http, queries)}
        return {way: median_ms(action, inputs) for way, (action, inputs) in ways.items() if action}

    def post(route: str, fields: dict[str, Any]) -> Any:
        return lambda path: client.post(
            route, data=fields, files={"image": path.read_bytes()}
        ).raise_for_status()

    def search(options: dict[str, Any], arguments: list[str], fields: dict[str, Any]) -> dict[str, float]:
        return three(
            lambda path: index.search(path, **options),
            lambda path: scene.command("b", "search", path, *arguments),
            post("/search", fields),
        )

    with (
        ImageIndex.open(scene.folder / "a") as index,
        ImageIndex.open(scene.folder / "attached") as attached,
        service(scene) as client,
    ):
        times = {f"search {name}": search(*ways) for name, ways in SEARCHES.items()}
        times["search by stored id"] = three(
            lambda _: index.search(Stored(1)),
            lambda _: scene.command("b", "search", "--id", 1),
            lambda _: client.post("/search", data={"id": 1}).raise_for_status(),
        )
        times["search, exact"] = three(
            lambda path: index.search(path, exact=True),
            lambda path: scene.command("b", "search", path, "--exact"),
            None,
        )
        times["search, 20 queries in a call"] = three(
            lambda _: index.search_many(queries[:20]),
            lambda _: scene.command("b", "search", *queries[:20]),
            None,
        )
        times["rerank 200"] = three(
            lambda path: index.rerank(path, CANDIDATES),
            lambda path: scene.command("b", "rerank", path, input=json.dumps(CANDIDATES)),
            post("/rerank", {"candidates": json.dumps(CANDIDATES)}),
        )
        times["hybrid, with the stand-in's own time"] = three(
            lambda path: attached.hybrid(path, query=[1, 1], client=scene.url), None, None
        )
        times["extract, or inspect with its picture"] = three(
            lambda path: extract(path, profile),
            lambda path: run(*COMMAND, "inspect", path, "--profile", profile, "-o", scene.folder / "out.png"),
            post("/features", {}),
        )
        times["info"] = three(
            lambda _: index.info(), lambda _: scene.command("b", "info"), lambda _: client.get("/info")
        )
        times["add one image"] = three(
            index.ingest, lambda path: scene.command("b", "ingest", path), post("/images", {})
        )
        ids = iter([image["id"] for image in client.get("/images").json()["images"]])
        times["remove one image"] = three(
            index.remove,
            lambda path: scene.command("b", "remove", path),
            lambda _: client.delete("/image", params={"id": next(ids)}).raise_for_status(),
        )
    return times


def measure(images: list[Path], queries: list[Path], profile: str) -> Times:
    standin = StandIn()
    with tempfile.TemporaryDirectory() as folder, serve_rest(standin) as url:
        scene = Scene(Path(folder), images, url)
        return time_writes(scene, profile) | time_reads(scene, profile, queries)


def cell(times: dict[str, float]) -> str:
    return " / ".join(f"{ms:,.0f}" if ms >= 20 else f"{ms:.1f}" for ms in times.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("runs", nargs="*", default=["visual=100,10000", "paper=100,2000", "semantic=30,300"])
    options = parser.parse_args()
    images, queries = sorted(options.images.rglob("*.jpg")), sorted(options.queries.rglob("*.jpg"))
    columns = {
        f"`{profile}`, {count:,}": measure(images[:count], queries[:: len(queries) // 21], profile)
        for profile, sizes in (one.split("=") for one in options.runs)
        for count in map(int, sizes.split(","))
    }
    heading("Profile, images", *columns)
    for name in next(iter(columns.values())):
        row(name, *(cell(column[name]) for column in columns.values()))
