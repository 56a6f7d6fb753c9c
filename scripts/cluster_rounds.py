"""Seeded rounds on three live nodes with two replicas, while a node is killed and returns.

ROI_QDRANT_TEST_SERVER=/path/to/qdrant python scripts/cluster_rounds.py [--rounds 20] [--seed 0]

In each round two writers add, edit, replace and remove images, one of them reindexes, and a reader searches.
Each talks to a node of its own choice, and to another after an error, as behind a load balancer.
"""

import argparse
import logging
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from roi_qdrant import ImageIndex, ImageRecord, Stored, StoreError
from tests.catalogue import assert_no_region_astray
from tests.live import PROGRAM, PROTOCOLS, Cluster
from tests.photos import save, scene

ANCHORS = 6  # images that no writer touches
SHARED = 99  # an id that both writers write
PHOTOS = 12
WRITES = 8  # by each writer in a round


class Caller:
    """A process's handles, one for each node."""

    def __init__(self, handles: list[ImageIndex], chance: random.Random, tally: Counter[str]) -> None:
        self.handles, self.chance, self.tally = handles, chance, tally

    def until_acknowledged(self, call: Callable[[ImageIndex], Any]) -> Any:
        deadline = time.monotonic() + 300
        while True:
            try:
                return call(self.chance.choice(self.handles))
            except StoreError as error:
                logging.info("%r", error)
                self.tally["errors"] += 1
                if time.monotonic() > deadline:
                    raise


class Writer:
    def __init__(self, caller: Caller, first_id: int, photos: list[Path]) -> None:
        self.caller, self.next_id, self.photos = caller, first_id, photos
        self.acknowledged: dict[int, ImageRecord] = {}
        self.doomed: set[int] = set()
        self.shared: ImageRecord | None = None

    def write(self) -> None:
        chance, own = self.caller.chance, sorted(self.acknowledged)
        kind = chance.choice(["add", "add", "edit", "replace", "remove", "share"]) if own else "add"
        self.next_id += 1
        id = {"add": self.next_id, "share": SHARED}.get(kind) or chance.choice(own)
        if kind == "remove":
            self.doomed.add(id)
            self.caller.until_acknowledged(lambda index: index.remove(id))
            del self.acknowledged[id]
        else:
            photo = self.acknowledged[id].image if kind == "edit" else chance.choice(self.photos)
            record = ImageRecord(photo, id, {"version": self.next_id, f"field{chance.randrange(4)}": 1})
            report = self.caller.until_acknowledged(lambda index: index.ingest(record, workers=0))
            assert not report.failed, report.failed
            if kind == "share":
                self.shared = record
            else:
                self.acknowledged[id] = record
        self.caller.tally["writes"] += 1

    def run(self, reindex_at: int | None, go_on: threading.Event) -> None:
        done = 0
        while done < WRITES or not go_on.is_set():
            if done == reindex_at:
                self.caller.until_acknowledged(lambda index: index.reindex(workers=0))
                self.caller.tally["reindexes"] += 1
            self.write()
            done += 1
            time.sleep(0 if done < WRITES else 0.5)


def search(caller: Caller, writers: list[Writer], stop: threading.Event) -> None:
    while not stop.wait(0.1):
        due = {*range(ANCHORS)}.union(*(one.acknowledged.copy() for one in writers))
        hits = caller.until_acknowledged(lambda index: index.search(Stored(0), limit=400))
        absent = due.difference((hit.id for hit in hits), *(one.doomed for one in writers))
        assert not absent, f"a search answered without {absent}"
        caller.tally["searches"] += 1


def check(index: ImageIndex, writers: list[Writer]) -> None:
    def state(record: ImageRecord) -> tuple[str, Any]:
        return str(record.image), record.metadata

    found = {image.id: (image.path, image.metadata) for image in index.images(after=ANCHORS - 1)}
    assert found.pop(SHARED, None) in ([state(one.shared) for one in writers if one.shared] or [None])
    expected = {id: state(record) for one in writers for id, record in one.acknowledged.items()}
    assert found == expected, (
        f"these differ: {[id for id in found | expected if found.get(id) != expected.get(id)]}"
    )
    assert {name for _, metadata in found.values() for name in metadata} <= index.info().fields.keys()
    assert_no_region_astray(index)
    store = index._store
    versions = {image.id: image.metadata.get("version") for image in index.images()}
    for _, region in store._engine.scroll("regions", ["image", "metadata"]):
        assert region.get("metadata", {}).get("version") == versions[region["image"]]


def play(cluster: Cluster, folder: Path, seed: int) -> Counter[str]:
    chance, tally, name = random.Random(seed), Counter[str](), f"round{seed}"
    photos = [save(scene(n), folder / f"{n}.png").resolve() for n in range(PHOTOS)]
    with cluster.open(collection=name) as index:
        index.ingest([ImageRecord(photos[n], n) for n in range(ANCHORS)], workers=0)
        if seed % 2:  # a first reindex replaces collections, and a later one aliases
            index.reindex(workers=0)
    with ExitStack() as stack:
        callers = [
            Caller(
                [
                    stack.enter_context(node.open(chance.choice(PROTOCOLS), name, retries=1))
                    for node in cluster.nodes
                ],
                random.Random(chance.random()),
                tally,
            )
            for _ in range(3)
        ]
        writers = [Writer(callers[n], 1000 * (n + 1), photos) for n in range(2)]
        returned, stop = threading.Event(), threading.Event()
        threads = stack.enter_context(ThreadPoolExecutor(3))
        stack.callback(stop.set)
        stack.callback(returned.set)
        searching = threads.submit(search, callers[2], writers, stop)
        writing = [
            threads.submit(one.run, at, returned)
            for one, at in zip(writers, (chance.randrange(WRITES), None), strict=True)
        ]
        time.sleep(chance.uniform(0.2, 3))
        victim = chance.choice(cluster.nodes)
        victim.kill()
        time.sleep(chance.uniform(1, 6))
        victim.start()
        returned.set()
        for one in writing:
            one.result()
        cluster.heal()
        stop.set()
        searching.result()
    for node in cluster.nodes:
        with node.open(collection=name) as index:
            check(index, writers)
    with cluster.open(collection=name) as index:
        index.drop()
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="of the first round")
    parser.add_argument("--verbose", action="store_true", help="tell each error that a caller met")
    given = parser.parse_args()
    if not PROGRAM:
        parser.error("set ROI_QDRANT_TEST_SERVER to the path of Qdrant's program")
    logging.basicConfig(level="INFO" if given.verbose else "ERROR", format="%(asctime)s %(message).300s")
    logging.getLogger("httpx").setLevel("ERROR")
    total = Counter[str]()
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as cluster:
        for seed in range(given.seed, given.seed + given.rounds):
            tally = play(cluster, Path(folder), seed)
            print(f"round {seed}: {dict(sorted(tally.items()))}", flush=True)
            total += tally
    print(f"{given.rounds} rounds passed: {dict(sorted(total.items()))}")


if __name__ == "__main__":
    main()
