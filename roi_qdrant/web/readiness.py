"""Whether the store answers, for probes that come with no key."""

import asyncio
import logging
import threading
from concurrent.futures import Future

from roi_qdrant.index import ImageIndex

PATIENCE = 2.0  # seconds; a lost server is retried for much longer than a probe waits
_log = logging.getLogger("roi_qdrant")


class Readiness:
    """However many ask, the store has one question at a time, and no search waits behind it."""

    def __init__(self, index: ImageIndex) -> None:
        self._index = index
        self._answer: Future[bool] | None = None

    async def check(self) -> bool:
        if self._answer is None or self._answer.done():
            self._answer = Future()
            # A daemon, so that a silent server does not hold up the service's exit.
            threading.Thread(target=self._ask, args=[self._answer], daemon=True).start()
        answered, _ = await asyncio.wait([asyncio.wrap_future(self._answer)], timeout=PATIENCE)
        return any(answer.result() for answer in answered)

    def _ask(self, answer: Future[bool]) -> None:
        try:
            next(self._index.images(1), None)
        except Exception as error:  # only the log may know the cause
            _log.error("not ready: %s", error)
            answer.set_result(False)
        else:
            answer.set_result(True)
