"""Extraction on a Ray cluster. The driver reads the files, so the nodes need no shared disk."""

import logging
import threading
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from typing import Any

from roi_qdrant.errors import ImageError, InputError, ProfileError, RoiQdrantError
from roi_qdrant.images.decode import read_file
from roi_qdrant.ingest.extraction import Outcome, Task, run_tasks
from roi_qdrant.process import tune_process
from roi_qdrant.profiles.parts import Parts

try:
    import ray
    from ray.exceptions import RayTaskError
except ImportError:
    raise InputError(
        "extraction on Ray needs its extra: pip install '.[ray]' in the project's folder"
    ) from None

_BYTES_IN_FLIGHT = 512 << 20


def _run_on_node(parts: Parts, versions: list[int], tasks: list[Task]) -> list[Outcome]:
    import cv2

    if parts.versions != versions:
        raise ProfileError("a Ray node has another version of roi-qdrant: install the same one on every node")
    cv2.setNumThreads(1)
    tune_process()
    return run_tasks(parts, tasks)


class RayWorkers:
    def __init__(self, address: str) -> None:
        if not ray.is_initialized():
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ValueError) as error:
                raise InputError(f"cannot join the Ray cluster at {address!r}: {error}") from None
        self._run = ray.remote(num_cpus=1, max_retries=2)(_run_on_node)
        self._cpus = max(1, int(ray.cluster_resources().get("CPU", 1)))
        self._in_flight: dict[Any, int] = {}
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        with self._lock:
            return 1 if sum(self._in_flight.values()) > _BYTES_IN_FLIGHT else self._cpus

    def expect(self, tasks: int) -> None:
        """The cluster starts its own workers."""

    def submit(self, parts: Parts, tasks: list[Task]) -> Future[list[Outcome]]:
        read = [*map(_with_content, tasks)]
        shipped = [task for task in read if isinstance(task, Task)]
        reference = self._run.remote(parts, parts.versions, shipped)
        with self._lock:
            self._in_flight[reference] = sum(
                len(one.source) for one in shipped if isinstance(one.source, bytes)
            )
        future: Future[list[Outcome]] = Future()

        def finish(remote: Future[list[Outcome]]) -> None:
            with self._lock:
                self._in_flight.pop(reference, None)
            if error := remote.exception():
                future.set_exception(_translated(error))
            else:
                outcomes = iter(remote.result())
                future.set_result([next(outcomes) if isinstance(one, Task) else one for one in read])

        reference.future().add_done_callback(finish)
        return future

    def close(self) -> None:
        with self._lock:
            abandoned, self._in_flight = self._in_flight, {}
        for reference in abandoned:
            with suppress(Exception):  # the cluster itself may be gone
                ray.cancel(reference)


def _with_content(task: Task) -> Task | ImageError:
    try:
        return task._replace(source=read_file(task.source)) if isinstance(task.source, str) else task
    except ImageError as error:
        return ImageError(error.reason)


def _translated(error: BaseException) -> BaseException:
    """Ray has by now retried a task whose worker died."""
    if isinstance(error, RayTaskError) and isinstance(error.cause, RoiQdrantError):
        return error.cause
    return BrokenExecutor(str(error))
