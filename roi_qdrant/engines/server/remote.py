"""Calls to a `QdrantClient`, with bounded retries and errors in plain words."""

import logging
import os
import random
import re
import ssl
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
from pydantic import ValidationError
from qdrant_client import QdrantClient
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from roi_qdrant.engines.base import Json, ServerOptions, StoreFullError
from roi_qdrant.engines.server.node_gate import NodeGate
from roi_qdrant.errors import InputError, StoreError, StoreUnreachableError

_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 60.0  # Qdrant's rate limits are per minute
_GRPC_STATUS = {
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "INTERNAL": 500,
    "UNKNOWN": 500,
    "CANCELLED": None,
    "UNAVAILABLE": None,
    "DEADLINE_EXCEEDED": None,
}
_FULL = re.compile(r"No space left on device|Max [a-z ]+ limit of \S+ reached|[Rr]esident memory")
_BAD_CERTIFICATE = re.compile(
    r"CERTIFICATE_VERIFY_FAILED|not in peer certificate|[Vv]erification [Cc]heck failed"
)
# A client in local mode is not safe for threads, and several indexes may share one.
_local_mode_lock = threading.RLock()

log = logging.getLogger(__name__)


class NotFoundError(StoreError):
    """The server has no such collection."""


class ForbiddenError(StoreError):
    """The key is good, but does not allow this."""


class Remote:
    """A server by URL, whose client we own, or the caller's own client."""

    def __init__(self, target: Any, options: ServerOptions) -> None:
        self.options, self._owned = options, isinstance(target, str)
        self._api_key = options.api_key or os.environ.get("QDRANT_API_KEY", "").strip() or None
        self.client = self._connect(target) if self._owned else target
        settings = getattr(self.client, "init_options", {})
        address = settings.get("url") or settings.get("location") or settings.get("host") or ""
        self._api_key = settings.get("api_key") or self._api_key
        self.local = address == ":memory:" or bool(settings.get("path"))
        self.grpc = bool(settings.get("prefer_grpc")) and not self.local
        self.location = "the local Qdrant client" if self.local else f"Qdrant at {_printable(address)}"
        # The client falls back on a port that the URL does not show.
        port = settings.get("grpc_port") if self.grpc else settings.get("port")
        hidden = port and (self.grpc or not re.search(r":\d+(/|$)", self.location))
        self._port_note = f" ({'gRPC ' if self.grpc else ''}port {port})" if hidden else ""
        self._lock: AbstractContextManager[Any] = _local_mode_lock if self.local else nullcontext()
        self._gate: NodeGate | None = None
        self._asks_gate = True

    def expect_replicas(self) -> None:
        """From now on, ask a node whether it is ready before believing it."""
        if self._gate is None and isinstance(self.client, QdrantClient) and not self.local:
            self._gate = gate = NodeGate(self.client)
            try:
                gate.wait()
            except ResponseHandlingException:
                self._asks_gate = not self.grpc  # only the gRPC port may be open

    def _connect(self, url: str) -> QdrantClient:
        if self._api_key and not (self._api_key.isascii() and self._api_key.isprintable()):
            raise InputError("the API key holds a character that cannot be sent in a header")
        trust = _trust(self.options.ca_cert) if self.options.ca_cert else {}
        try:
            with warnings.catch_warnings(action="ignore"):  # of a key without TLS, which is told below
                client = QdrantClient(
                    url=url,
                    api_key=self._api_key,
                    prefer_grpc=self.options.grpc,
                    grpc_port=self.options.grpc_port,
                    timeout=self.options.timeout,
                    check_compatibility=False,
                    **trust,
                )
            parts = urlsplit(url)
            if not parts.hostname:  # the client would quietly take localhost
                raise ValueError
        except ValueError:
            raise InputError("the store's URL is not valid: write it like http://localhost:6333") from None
        if (
            self._api_key
            and parts.scheme == "http"
            and parts.hostname not in ("localhost", "127.0.0.1", "::1")
        ):
            log.warning("the API key goes to %s unencrypted: use https", parts.hostname)
        return client

    def call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        """Only for requests that are safe to repeat."""
        return self.send(method, args, kwargs)

    def send(
        self,
        method: str,
        args: Sequence[Any],
        kwargs: Json | None = None,
        *,
        once: bool = False,
        before_each_try: Callable[[], None] = lambda: None,
    ) -> Any:
        attempt = 0
        while True:
            before_each_try()
            try:
                if self._gate and self._asks_gate:
                    self._gate.wait()
                with self._lock:
                    return getattr(self.client, method)(*args, **kwargs or {})
            except (UnexpectedResponse, ResponseHandlingException, QdrantException, grpc.RpcError) as error:
                status, reason = _diagnose(error)
                if status == 409 and method == "create_collection":
                    return None  # made by another process, or by an earlier try whose answer was lost
                if status == 200 or (status == 404 and method == "info"):
                    raise self._not_qdrant() from None
                failure = self._failure(status, self._one_line(reason), attempt + 1)
                if once or attempt >= self.options.retries or not isinstance(failure, StoreUnreachableError):
                    raise failure from None
                backoff = _FIRST_PAUSE * 2 ** min(attempt, 10) * random.uniform(0.75, 1.25)
                time.sleep(min(max(backoff, getattr(error, "retry_after_s", 0)), _LONGEST_PAUSE))
                attempt += 1
            except (ValueError, NotImplementedError) as error:  # from local mode, or the client itself
                if method == "info":
                    raise self._not_qdrant() from None
                kind = NotFoundError if re.fullmatch(r"Collection \S+ not found", str(error)) else StoreError
                raise kind(f"{self.location} refused the request: {self._one_line(error)}") from None

    @cached_property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.call("info").version)[:3]))

    def _not_qdrant(self) -> StoreError:
        return StoreError(
            f"the answer of {self.location}{self._port_note} was not understood: check that the URL is "
            "that of Qdrant's API, and that qdrant-client is not much older than the server"
        )

    def _one_line(self, reason: object) -> str:
        text = str(reason).replace(self._api_key, "***") if self._api_key else str(reason)
        return " ".join(text.split())[:400]

    def _failure(self, status: int | None, reason: str, tries: int) -> StoreError:
        """A `StoreUnreachableError` only where another try may pass."""
        if status is None and _BAD_CERTIFICATE.search(reason):
            return StoreError(
                f"the certificate of {self.location}{self._port_note} is not trusted; "
                f"for a private authority, give its certificate as --ca-cert or ca_cert: {reason}"
            )
        if status is None:
            after = f" after {tries} tries" if tries > 1 else ""
            return StoreUnreachableError(f"cannot reach {self.location}{self._port_note}{after}: {reason}")
        if status == 507 or _FULL.search(reason):
            return StoreFullError(f"{self.location} is full: {reason}")
        if status in (401, 403):
            kind = ForbiddenError if status == 403 else StoreError
            return kind(f"{self.location} refused access; check QDRANT_API_KEY: {reason}")
        if status == 429 and "larger than rate limiter capacity" in reason:
            return StoreError(f"one request needs more than {self.location} allows in a minute: {reason}")
        passing = status in (408, 429) or status >= 500
        kind = StoreUnreachableError if passing else NotFoundError if status == 404 else StoreError
        return kind(f"{self.location} answered {status}{f' {tries} times' if tries > 1 else ''}: {reason}")

    def close(self) -> None:
        if self._owned:
            self.client.close()


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _trust(ca_cert: str | os.PathLike[str]) -> Json:
    """The client's arguments for a private certificate authority, over either protocol."""
    try:
        path = Path(ca_cert).expanduser()
        context = ssl.create_default_context(cafile=path)
        return {"verify": context, "grpc_options": {"root_certificates": path.read_bytes()}}
    except OSError as error:
        reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"cannot use the CA certificate {os.fspath(ca_cert)}: {reason}") from None


def _diagnose(error: Any) -> tuple[int | None, str]:
    """The HTTP status, or None where no answer came, and the server's own words."""
    if isinstance(error, QdrantException):  # raised for nothing but a 429
        return 429, str(error)
    if isinstance(error, UnexpectedResponse):
        try:
            return error.status_code, str(error.structured()["status"]["error"])
        except ValueError, KeyError, TypeError:
            return error.status_code, error.content.decode(errors="replace") or error.reason_phrase
    if isinstance(error, ResponseHandlingException):
        answered = isinstance(error.source, ValidationError)
        return 200 if answered else None, str(error.source) or type(error.source).__name__
    if any(name == "qdrant-insufficient-storage" for name, _ in error.trailing_metadata() or ()):
        return 507, error.details() or ""
    return _GRPC_STATUS.get(error.code().name, 400), error.details() or ""


def _printable(address: str) -> str:
    """Without any password or query string."""
    return re.sub(r"//.*@", "//", urlsplit(address)._replace(query="", fragment="").geturl()) or "localhost"
