"""Extraction on every core, in processes that a bad image can take down without harm."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing, contextmanager
from itertools import chain, count, islice
from typing import Any, Protocol

from roi_qdrant.errors import ImageError, InputError, ProfileError
from roi_qdrant.ingest.extraction import Done, Outcome, Task, run_tasks
from roi_qdrant.process import tune_process
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.store.schema import Encoded

MAX_WORKERS = 1024
_CHUNK_SECONDS, _LARGEST_CHUNK = 0.25, 32
_IDLE_SECONDS = 30
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


class Workers(Protocol):
    """Where chunks of tasks run. A future fails with BrokenExecutor if its worker died."""

    @property
    def size(self) -> int: ...

    def expect(self, tasks: int) -> None:
        """Called while idle, with how many tasks are coming, up to `size`."""

    def submit(self, parts: Parts, tasks: list[Task]) -> Future[list[Outcome]]: ...

    def close(self) -> None:
        """Stop at once. A later `submit` starts afresh."""


class LocalWorkers(Workers, Protocol):
    """Those on this machine, which can do other work than extraction."""

    def call[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]: ...

    def submit(self, parts: Parts, tasks: list[Task]) -> Future[list[Outcome]]:
        return self.call(run_tasks, parts, tasks)


def choose_workers(workers: int | None, ray: bool | str = False) -> Workers:
    """None: one process a core. 0: none, extracting in the caller's own. `ray` is a cluster's address."""
    if ray:
        from roi_qdrant.ingest.ray_workers import RayWorkers

        return RayWorkers("auto" if ray is True else ray)
    return local_workers(workers)


def local_workers(workers: int | None) -> LocalWorkers:
    if workers is not None and not (isinstance(workers, int) and 0 <= workers <= MAX_WORKERS):
        raise InputError(f"workers must be a whole number from 0 to {MAX_WORKERS}, not {workers!r}")
    return _InProcess() if workers == 0 else _Processes(workers)


class _InProcess(LocalWorkers):
    size = 0

    def call[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(function(*arguments))
        return future

    def expect(self, tasks: int) -> None:
        pass

    def close(self) -> None:
        pass


class _Processes(LocalWorkers):
    """Loky, unlike multiprocessing, does not run the user's script again in each worker."""

    def __init__(self, size: int | None) -> None:
        self._size, self._needed = size, 1
        self._executor: Any = None

    @property
    def size(self) -> int:
        import loky

        self._size = self._size or loky.cpu_count()
        return self._size

    def expect(self, tasks: int) -> None:
        """One image should not start a process on each of a hundred cores."""
        if tasks > self._needed:
            self.close()
            self._needed = tasks

    def call[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        import loky

        self._executor = self._executor or loky.ProcessPoolExecutor(
            self._needed,
            timeout=_IDLE_SECONDS,
            initializer=_start_worker,
            initargs=(os.getpid(),),
            env=_ONE_THREAD,
        )
        try:
            with _ctrl_c_held():
                return self._executor.submit(function, *arguments)
        except BrokenExecutor as error:
            future: Future[T] = Future()
            future.set_exception(error)
            return future

    def close(self) -> None:
        if self._executor:
            executor, self._executor = self._executor, None
            executor.shutdown(kill_workers=True)


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """A new worker inherits this, so that Ctrl-C cannot print a traceback from the middle of its start."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # now, since its start lets the signal through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(parent: int) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    threading.Thread(target=follow_parent, daemon=True).start()
    tune_process()


def run_jobs[T](
    workers: Workers, parts: Parts, jobs: Iterable[tuple[T, Task]]
) -> Iterator[tuple[T, Outcome]]:
    """Outcomes in any order. `jobs` is read only a few chunks ahead, so memory stays flat."""
    stream, chunk_size = iter(jobs), 1
    if not (first := [*islice(stream, 1)]):
        return
    first += islice(stream, max(workers.size - 1, 0))
    workers.expect(len(first))
    stream = chain(first, stream)
    running: dict[Future[list[Outcome]], tuple[list[tuple[T, Task]], float]] = {}
    try:
        while True:
            while (not running or len(running) < 3 * workers.size) and (
                chunk := [*islice(stream, chunk_size)]
            ):
                started = time.monotonic()
                running[workers.submit(parts, [task for _, task in chunk])] = chunk, started
                if not workers.size:
                    break
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                if isinstance(future.exception(), BrokenExecutor):
                    suspects = [job for chunk, _ in running.values() for job in chunk]
                    running.clear()
                    yield from _one_by_one(workers, parts, suspects)
                    break
                chunk, started = running.pop(future)
                # Large chunks save messages; small ones keep progress smooth and the last workers busy.
                quick = time.monotonic() - started < _CHUNK_SECONDS
                chunk_size = min(chunk_size + 1, _LARGEST_CHUNK) if quick else max(chunk_size // 2, 1)
                yield from zip((job for job, _ in chunk), future.result(), strict=True)
    except BaseException:
        workers.close()
        raise


def _one_by_one[T](workers: Workers, parts: Parts, jobs: list[tuple[T, Task]]) -> Iterator[tuple[T, Outcome]]:
    """After a worker died: find the image that killed it, if any did."""
    _restart(workers, parts)
    for job, task in jobs:
        for attempt in count(1):
            try:
                (outcome,) = workers.submit(parts, [task]).result()
                break
            except BrokenExecutor:
                _restart(workers, parts)
                if attempt == 2:
                    outcome = ImageError("reading it crashed the decoder, or ran out of memory")
                    break
        yield job, outcome


def _restart(workers: Workers, parts: Parts) -> None:
    workers.close()
    try:
        workers.submit(parts, []).result()
    except BrokenExecutor as error:
        reason = str(error.__cause__ or error).strip("\"'\n ").rpartition("\n")[2]
        raise ProfileError(f"worker processes cannot start ({reason}): try workers=0") from None


def extract_all(
    parts: Parts, paths: Iterable[str], workers: int | None = None
) -> Iterator[tuple[str, Encoded | ImageError]]:
    """The features of many files, in any order, with no store."""
    parts.identities()  # fetches any model once, before the workers all try
    with closing(choose_workers(workers)) as pool:
        for path, outcome in run_jobs(pool, parts, ((path, Task(os.fspath(path))) for path in paths)):
            yield (
                path,
                outcome.extractions[1] if isinstance(outcome, Done) else ImageError(outcome.reason, path),
            )
