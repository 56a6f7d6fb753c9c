"""A few threads with a bounded queue, so that blocking work never holds up the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from roi_qdrant.web.failures import overloaded


class Lane:
    def __init__(self, name: str, threads: int, places: int) -> None:
        self._name, self._places = name, places
        self._threads = ThreadPoolExecutor(threads, name)

    async def run[T](self, work: Callable[..., T], *arguments: Any) -> T:
        if not self._places:
            raise overloaded(self._name)
        self._places -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(
                self._threads, copy_context().run, work, *arguments
            )
        finally:
            self._places += 1

    def close(self) -> None:
        """Lets what is running finish."""
        self._threads.shutdown(cancel_futures=True)
