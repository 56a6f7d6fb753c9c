"""Calls to a `QdrantClient`, with bounded retries and errors in plain words."""

import os
import random
import re
import threading
import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from urllib.parse import urlsplit

import grpc
from qdrant_client import QdrantClient
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from roi_qdrant.errors import InputError, StoreError, StoreUnreachableError
from roi_qdrant.store.engine import ServerOptions

_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 30.0
_GRPC_STATUS = {
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "INTERNAL": 500,
    "UNAVAILABLE": None,
    "DEADLINE_EXCEEDED": None,
}
# A client in local mode is not safe for threads, and several indexes may share one.
_local_mode_lock = threading.RLock()


class Remote:
    """A server by URL, whose client we own, or the caller's own client."""

    def __init__(self, target: Any, options: ServerOptions) -> None:
        self.options, self._owned = options, isinstance(target, str)
        self._api_key = options.api_key or os.environ.get("QDRANT_API_KEY", "").strip() or None
        self.client = self._connect(target) if self._owned else target
        settings = getattr(self.client, "init_options", {})
        address = settings.get("url") or settings.get("location") or settings.get("host") or ""
        self.local = address == ":memory:" or bool(settings.get("path"))
        self.location = "the local Qdrant client" if self.local else f"Qdrant at {_printable(address)}"
        self._lock: AbstractContextManager[Any] = _local_mode_lock if self.local else nullcontext()

    def _connect(self, url: str) -> QdrantClient:
        if self._api_key and not (self._api_key.isascii() and self._api_key.isprintable()):
            raise InputError("the API key holds a character that cannot be sent in a header")
        try:
            return QdrantClient(
                url=url,
                api_key=self._api_key,
                prefer_grpc=self.options.grpc,
                grpc_port=self.options.grpc_port,
                timeout=self.options.timeout,
                check_compatibility=False,
            )
        except ValueError:
            raise InputError("the store's URL is not valid: write it like http://localhost:6333") from None

    def call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        """Only for requests that are safe to repeat."""
        attempt = 0
        while True:
            try:
                with self._lock:
                    return getattr(self.client, method)(*args, **kwargs)
            except (
                UnexpectedResponse,
                ResponseHandlingException,
                ResourceExhaustedResponse,
                grpc.RpcError,
            ) as error:
                status, reason = _diagnose(error)
                if status == 409 and attempt:
                    return None  # an earlier try got through, and only its answer was lost
                passing = status is None or status == 429 or status >= 500
                if not passing or attempt >= self.options.retries:
                    kind = StoreUnreachableError if passing else StoreError
                    raise kind(self._explain(status, reason, attempt + 1)) from None
                backoff = _FIRST_PAUSE * 2**attempt * random.uniform(0.75, 1.25)
                time.sleep(min(max(backoff, getattr(error, "retry_after_s", 0)), _LONGEST_PAUSE))
                attempt += 1
            except (ValueError, NotImplementedError) as error:  # how local mode refuses
                raise StoreError(f"{self.location} refused the request: {error}") from None

    def _explain(self, status: int | None, reason: str, tries: int) -> str:
        reason = " ".join((reason.replace(self._api_key, "***") if self._api_key else reason).split())[:400]
        if status is None:
            return f"cannot reach {self.location} after {tries} tries: {reason}"
        if status in (401, 403):
            return f"{self.location} refused access; check QDRANT_API_KEY: {reason}"
        return f"{self.location} answered {status}{f' {tries} times' if tries > 1 else ''}: {reason}"

    def close(self) -> None:
        if self._owned:
            self.client.close()


def _diagnose(error: Any) -> tuple[int | None, str]:
    """The HTTP status, or None where no answer came, and the server's own words."""
    if isinstance(error, ResourceExhaustedResponse):
        return 429, str(error)
    if isinstance(error, UnexpectedResponse):
        try:
            return error.status_code, str(error.structured()["status"]["error"])
        except (ValueError, KeyError, TypeError):
            return error.status_code, error.content.decode(errors="replace") or error.reason_phrase
    if isinstance(error, ResponseHandlingException):
        return None, str(error.source) or type(error.source).__name__
    return _GRPC_STATUS.get(error.code().name, 400), error.details() or ""


def _printable(address: str) -> str:
    """Without any password or query string."""
    return re.sub(r"//.*@", "//", urlsplit(address)._replace(query="").geturl()) or "localhost"
