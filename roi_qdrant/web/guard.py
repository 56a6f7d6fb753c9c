"""What a request must pass before its body is read: Host, origin, key, size and room to wait."""

import asyncio
import ipaddress
import re
from functools import lru_cache

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roi_qdrant.index.reading import Reading
from roi_qdrant.web.access import Keys, answering_from
from roi_qdrant.web.failures import failure, overloaded
from roi_qdrant.web.settings import Settings

_WITHOUT_DATA = re.compile(r"/|/docs|/openapi\.json|/static/.*")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]+)?")
_POLICY = (
    b"default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_BROWSER_RULES = [
    (b"content-security-policy", _POLICY),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"private, no-cache"),
]


class Guard:
    """Plain ASGI middleware, which unlike Starlette's own kind costs no task for each request."""

    def __init__(self, app: ASGIApp, settings: Settings, keys: Keys) -> None:
        self._app, self._settings, self._keys = app, settings, keys
        self._names = {"localhost", *(host.lower() for host in settings.hosts)}
        self._pending = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_rules(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message["headers"], *_BROWSER_RULES]}
            await send(message)

        try:
            index = self._admit(scope["path"].removeprefix(scope.get("root_path", "")), Headers(scope=scope))
        except HTTPException as refusal:
            response = failure(refusal.status_code, refusal.detail, refusal.headers)
            return await response(scope, receive, send_with_rules)
        if index is None:
            return await self._app(scope, self._bounded(receive), send_with_rules)
        self._pending += 1
        try:
            with answering_from(index):
                await self._app(scope, self._bounded(receive), send_with_rules)
        finally:
            self._pending -= 1

    def _admit(self, path: str, headers: Headers) -> Reading | None:
        """The index as the request's key sees it. None if it reads no image, and so need not queue."""
        if path in ("/healthz", "/readyz"):  # probes come under any name, and must get through under load
            return None
        self._check_host(headers.get("host", "").lower())
        if _WITHOUT_DATA.fullmatch(path):
            return None
        _check_origin(headers)
        index = self._keys.index_for(headers)
        self._check_size(int(headers.get("content-length", 0)))
        if self._pending >= self._settings.max_pending:
            raise overloaded("requests")
        return index

    def _check_host(self, host: str) -> None:
        """Another site can point its own name at this machine. It cannot do that with an address."""
        parts = _HOST.fullmatch(host)
        name = (parts[1] or parts[2]) if parts else ""
        if name not in self._names and not _is_address(name):
            raise HTTPException(403, f"this service does not answer to {host!r:.80}: see --allow-host")

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_bytes:
            raise HTTPException(413, f"a request may be up to {self._settings.max_bytes:,} bytes")

    def _bounded(self, receive: Receive) -> Receive:
        """A chunked body declares no length, and a stalled one would keep its place for ever."""
        size, seconds = 0, self._settings.upload_seconds
        deadline = asyncio.get_running_loop().time() + seconds

        async def receive_within_bounds() -> Message:
            nonlocal size
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(
                    408, f"the request took over {seconds:g} s to arrive", {"Connection": "close"}
                ) from None
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return receive_within_bounds


def _check_origin(headers: Headers) -> None:
    """Browsers say who is asking, in one header or both. Other clients send neither."""
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    if site is not None:  # first, because it stays true behind a proxy that rewrites Host
        ours = site in ("same-origin", "none")
    else:
        ours = origin is None or origin.lower().partition("://")[2] == headers["host"].lower()
    if not ours:
        raise HTTPException(403, "requests from other web sites are refused")


@lru_cache(16)
def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
