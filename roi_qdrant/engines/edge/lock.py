"""A lock between processes that can say who holds it. The system frees it when the holder dies."""

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

import portalocker

from roi_qdrant.errors import StoreBusyError

_log = logging.getLogger("roi_qdrant")


class NamedLock:
    def __init__(self, path: Path) -> None:
        self._path, self._note = path, path.with_suffix(".holder")
        self._file: IO[bytes] | None = None

    def acquire(self, activity: str, wait: float, while_waiting: Callable[[], None] = lambda: None) -> None:
        """Wait up to `wait` seconds for any one holder: a queue of short searches never times out."""
        if self._file:
            return
        file = self._path.open("ab")
        holder, since, told = "", time.monotonic(), False
        try:
            while not _try_lock(file):
                while_waiting()
                if (current := self._holder()) != holder:
                    holder, since = current, time.monotonic()
                waited = time.monotonic() - since
                if waited > wait:
                    raise StoreBusyError(
                        f"the index in {self._path.parent} is in use by {holder}: try again when that ends"
                    )
                if waited > 2 and not told:
                    _log.warning("waiting for %s", holder)
                    told = True
                time.sleep(0.01)
        except BaseException:
            file.close()
            raise
        self._file = file
        self.announce(activity)

    def announce(self, activity: str) -> None:
        if self._file:
            # In place and at a fixed length, so that a full disk cannot stop a search.
            with os.fdopen(os.open(self._note, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as note:
                note.write(f"{activity} (process {os.getpid()})".encode().ljust(200))

    def release(self) -> None:
        if self._file:
            portalocker.unlock(self._file)
            self._file.close()
            self._file = None

    def _holder(self) -> str:
        note = self._note.read_text(errors="replace").strip() if self._note.exists() else ""
        return note or "another process"


def _try_lock(file: IO[bytes]) -> bool:
    try:
        portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
    except portalocker.AlreadyLocked:
        return False
    return True
