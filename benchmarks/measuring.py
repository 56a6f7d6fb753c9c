"""What the benchmarks share: timing calls and whole processes, and printing a table."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from PIL import Image

COMMAND = [sys.executable, "-m", "roi_qdrant"]


def seconds(action: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - started


def median_ms(action: Callable[[Any], Any], inputs: Iterable[Any]) -> float:
    return 1000 * float(np.median([seconds(action, one) for one in inputs]))


def run(*line: Any, input: str | None = None) -> None:
    subprocess.run([*map(str, line)], check=True, capture_output=True, input=input, text=True)


def process_seconds(*line: Any, repeats: int = 7) -> float:
    return float(np.median([seconds(run, *line) for _ in range(repeats)]))


class Usage(NamedTuple):
    seconds: float
    megabytes: list[float]  # of the process and its children together, ten times a second

    @property
    def peak(self) -> float:
        return max(self.megabytes)


def watch(*line: Any) -> Usage:
    """Memory is the sum of resident sets, so it counts mapped files, and shared libraries once a process."""
    started, samples = time.perf_counter(), []
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen([*map(str, line)], stdout=output, stderr=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                samples.append(sum(member.memory_info().rss for member in family) / 1e6)
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
        output.seek(0)
        if process.wait():
            raise RuntimeError(output.read().decode())
    return Usage(time.perf_counter() - started, samples)


def recall(index: Any, queries: Iterable[dict[str, Any]]) -> float:
    """The share of the exhaustive top 20 that a default search returns."""
    shares = []
    for query in queries:
        found, exact = (
            {hit.id for hit in index.search(**query, limit=20, exact=flag)} for flag in (False, True)
        )
        shares.append(len(found & exact) / len(exact))
    return float(np.mean(shares))


def random_box(size: tuple[int, int], seed: int) -> tuple[int, ...]:
    rng = np.random.default_rng(seed)
    extent = (np.array(size) * rng.uniform(0.25, 0.7, 2)).astype(int)
    return (*rng.integers(0, size - extent + 1).tolist(), *extent.tolist())


def by_kind(paths: list[Path]) -> dict[str, list[dict[str, Any]]]:
    boxes = [random_box(Image.open(path).size, seed) for seed, path in enumerate(paths)]
    return {
        "image": [{"image": path} for path in paths],
        "box": [{"image": path, "box": box} for path, box in zip(paths, boxes, strict=True)],
    }


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: object) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
