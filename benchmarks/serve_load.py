"""What HTTP adds to a search, and how `roi-qdrant serve` stands up to load while images are being added.

    python benchmarks/serve_load.py STORE DATA/corel1k

STORE is an embedded store. The service runs on a temporary copy of it, so it is left as it was.
Clients are threads of this process that keep their connections open and share the machine with the service.

  overhead  Each photo is searched for in Python and over HTTP in turn, one at a time.
  load      Clients upload photos as queries without pause, while one more adds photos at a steady rate.
  overload  More clients than the service has places for: the surplus must get 429, and nothing else fail.
"""

import argparse
import http.client
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from roi_qdrant import ImageIndex
from roi_qdrant.web.settings import KEY_VARIABLE

BOUNDARY = "roi-qdrant-benchmark-7d1c0e5a"
WARM_UP = 20
OVERLOAD_CLIENTS, OVERLOAD_SECONDS = 200, 5
MEMORY_SAMPLES = 6


class Service(NamedTuple):
    address: str
    process: psutil.Process
    log: Path

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def megabytes(self) -> float:
        """Without the pages of mapped files, which the system takes back when it likes."""
        memory = self.process.memory_info()
        return (memory.rss - getattr(memory, "shared", 0)) / 1e6


class Answer(NamedTuple):
    status: int | str  # or the name of what broke the connection
    seconds: float
    body: bytes = b""


@contextmanager
def serving(store: Path, options: list[str]) -> Iterator[Service]:
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("w") as log:
        copy = shutil.copytree(store, Path(folder) / "store")
        command = [sys.executable, "-m", "roi_qdrant", "serve", "--port=0", "--json", "--allow-write"]
        with subprocess.Popen(
            [*command, f"--store={copy}", f"--uploads={folder}/uploads", *options],
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | {KEY_VARIABLE: ""},
        ) as process:
            try:
                if not (line := process.stdout.readline()):
                    sys.exit(Path(log.name).read_text())
                address = json.loads(line)["url"].removeprefix("http://")
                yield Service(address, psutil.Process(process.pid), Path(log.name))
            finally:
                process.terminate()


def post(connection: http.client.HTTPConnection, path: str, photo: bytes, **fields: object) -> Answer:
    head = f"--{BOUNDARY}\r\nContent-Disposition: form-data; name="
    parts = [f'{head}"{name}"\r\n\r\n{value}\r\n' for name, value in fields.items()]
    body = "".join([*parts, f'{head}"image"; filename="photo"\r\n\r\n']).encode() + photo
    headers = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
    start = time.perf_counter()
    try:
        connection.request("POST", path, body + f"\r\n--{BOUNDARY}--\r\n".encode(), headers)
        response = connection.getresponse()
        content = response.read()
    except (OSError, http.client.HTTPException) as error:
        connection.close()
        return Answer(type(error).__name__, time.perf_counter() - start)
    return Answer(response.status, time.perf_counter() - start, content)


def connect(service: Service) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection(service.address, timeout=300))


def overhead(index: ImageIndex, service: Service, photos: list[bytes]) -> None:
    direct, remote, own_cpu = [], [], 0.0
    with connect(service) as connection:
        for photo in photos[:WARM_UP]:
            index.search(photo)
            post(connection, "/search", photo)
        service_cpu = service.cpu_seconds()
        for photo in photos:
            start, cpu = time.perf_counter(), time.process_time()
            hits = index.search(photo)
            direct.append(time.perf_counter() - start)
            own_cpu += time.process_time() - cpu
            start = time.perf_counter()
            answer = json.loads(post(connection, "/search", photo).body)
            remote.append(time.perf_counter() - start)
            if [hit["id"] for hit in answer["hits"]] != [hit.id for hit in hits]:
                sys.exit("HTTP and Python gave different hits")
    rows = {
        "median": (np.median(direct), np.median(remote)),
        "CPU a search": (own_cpu / len(photos), (service.cpu_seconds() - service_cpu) / len(photos)),
    }
    for name, (python, over_http) in rows.items():
        times = f"Python {1e3 * python:.2f} ms, HTTP {1e3 * over_http:.2f} ms"
        print(f"overhead, {name}: {times}, added {1e3 * (over_http - python):.2f} ms")


def searching(service: Service, photos: list[bytes], until: float) -> list[Answer]:
    answers = []
    with connect(service) as connection:
        for photo in itertools.takewhile(lambda _: time.monotonic() < until, itertools.cycle(photos)):
            answers.append(post(connection, "/search", photo)._replace(body=b""))
            if answers[-1].status != 200:
                time.sleep(1)  # as Retry-After asks
    return answers


def adding(service: Service, photos: list[bytes], until: float, rate: float) -> list[Answer]:
    answers: list[Answer] = []
    start = time.monotonic()
    with connect(service) as connection:
        while rate and time.monotonic() < until:
            number = len(answers)
            answers.append(post(connection, "/images", photos[number % len(photos)], id=f"load-{number}"))
            time.sleep(max(0, start + len(answers) / rate - time.monotonic()))
    return answers


def load(
    name: str, service: Service, photos: list[bytes], clients: int, seconds: float, adds: float
) -> Counter:
    """Prints what happened, and returns how often each status came."""
    start, cpu, memory = time.monotonic(), service.cpu_seconds(), []
    turns = [photos[first:] + photos[:first] for first in np.arange(clients) * len(photos) // clients]
    with ThreadPoolExecutor(clients + 1) as threads:
        writer = threads.submit(adding, service, photos, start + seconds, adds)
        readers = [threads.submit(searching, service, turn, start + seconds) for turn in turns]
        for sample in range(1, MEMORY_SAMPLES + 1):
            time.sleep(max(0, start + seconds * sample / MEMORY_SAMPLES - time.monotonic()))
            memory.append(f"{service.megabytes():.0f}")
        searches = [answer for reader in readers for answer in reader.result()]
        elapsed = time.monotonic() - start
    print(f"{name}, {clients} clients for {seconds:g} s:")
    for kind, answers in {"searches": searches, "adds": writer.result()}.items():
        if times := [1e3 * answer.seconds for answer in answers if answer.status == 200]:
            median, slow, slowest = np.percentile(times, [50, 99, 100])
            print(
                f"  {kind}: {len(times) / elapsed:.1f} a second; median {median:.0f} ms, "
                f"99th percentile {slow:.0f} ms, slowest {slowest:.0f} ms"
            )
    statuses = Counter(answer.status for answer in [*searches, *writer.result()])
    print(f"  statuses: {dict(statuses)}; cores used: {(service.cpu_seconds() - cpu) / elapsed:.2f}")
    print(f"  private memory every {seconds / MEMORY_SAMPLES:.3g} s: {', '.join(memory)} MB")
    return statuses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--collection", default="images")
    parser.add_argument("--queries", type=int, default=1000, help="how many of the photos to use")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60, help="of load; 0 measures only the overhead")
    parser.add_argument("--adds", type=float, default=20, help="images to add a second")
    parser.add_argument("--threads", type=int, help="passed to serve")
    args = parser.parse_args()
    photos = [path.read_bytes() for path in sorted(args.photos.rglob("*.jpg"))[: args.queries]]
    if not photos:
        parser.error(f"no .jpg files under {args.photos}")

    options = [f"--collection={args.collection}", *([f"--threads={args.threads}"] if args.threads else [])]
    threadpool_limits(1)  # as the command does
    with serving(args.store, options) as service:
        with ImageIndex.open(args.store, args.collection, create=False) as index:
            info = index.info()
            print(f"{info.images:,} images, {info.profile}; {len(photos):,} queries; {os.cpu_count()} cores")
            overhead(index, service, photos)
        if args.seconds:
            usual = load("load", service, photos, args.clients, args.seconds, args.adds)
            print(f"  search graphs built meanwhile: {service.log.read_text().count('search graph of')}")
            surplus = load("overload", service, photos, OVERLOAD_CLIENTS, OVERLOAD_SECONDS, 0)
            if usual.keys() - {200} or surplus.keys() - {200, 429}:
                sys.exit(f"some requests failed. The service said:\n{service.log.read_text()}")


if __name__ == "__main__":
    main()
