"""Many fetches at once, on a thread of their own, each within the bounds of a `UrlAccess`."""

import asyncio
import random
import threading
from base64 import b64encode
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple, Self
from urllib.parse import urljoin
from urllib.request import getproxies

import aiohttp
from yarl import URL

from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.fetching.access import BUCKETS, Address, UrlAccess
from roi_qdrant.fetching.buckets import signed
from roi_qdrant.fetching.urls import UNVERSIONED, masked, with_urls

_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_REDIRECTS, _MOST_REDIRECTS = (301, 302, 303, 307, 308), 5
_PASSING = (408, 429, 500, 502, 503, 504)
_FIRST_PAUSE = 0.5


class Fetched(NamedTuple):
    content: bytes | None  # None if it has not changed
    stamp: str  # the header by which to ask whether it has, or UNVERSIONED


class GoneError(ImageError):
    """The server says that there is no such image."""


class _PassingError(ImageError):
    """Another try may succeed, after at least `pause` seconds."""

    pause = 0.0


class Fetcher:
    def __init__(self, access: UrlAccess) -> None:
        self._access, self._loop = access, asyncio.new_event_loop()
        self._places = asyncio.Semaphore(access.parallel)
        self._thread = threading.Thread(target=self._loop.run_forever, name="roi-qdrant-fetch", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._session = asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()
        return self

    def __exit__(self, *error: object) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def submit(self, url: str, stamp: str = "") -> Future[Fetched]:
        """With the stamp of an earlier fetch, only a changed image is sent. It fails with an `ImageError`."""
        return asyncio.run_coroutine_threadsafe(self._fetch(url, stamp), self._loop)

    async def _open(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            headers={"User-Agent": "roi-qdrant", "Accept-Encoding": "identity"},
            trust_env=bool(getproxies().keys() & {"http", "https"}),  # which costs a thread for each request
        )

    async def _close(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._session.close()

    async def _fetch(self, url: str, stamp: str) -> Fetched:
        access, tries = self._access, 0
        async with self._places:  # held through the pauses, so that a server in trouble is asked less
            while True:
                try:
                    return await self._try(url, stamp)
                except _PassingError as error:
                    if tries == access.retries:
                        raise ImageError(error.reason, masked(url)) from None
                    pause = max(_FIRST_PAUSE * 2**tries * random.uniform(0.5, 1), error.pause)
                except ImageError as error:
                    raise type(error)(error.reason, masked(url)) from None
                await asyncio.sleep(min(pause, access.timeout))
                tries += 1

    async def _try(self, url: str, stamp: str) -> Fetched:
        try:
            async with asyncio.timeout(self._access.timeout):
                return await self._follow(url, stamp)
        except TimeoutError:
            raise _PassingError(f"it took over {self._access.timeout:g} s to fetch") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            kind = ImageError if isinstance(error, aiohttp.ClientSSLError | ValueError) else _PassingError
            reason = with_urls(" ".join(f"it cannot be fetched: {error}".split()), masked)
            raise kind(reason[:300]) from None

    async def _follow(self, url: str, stamp: str) -> Fetched:
        address = self._access.address(url)
        if address.scheme in BUCKETS:
            address = await signed(address)
        for _ in range(_MOST_REDIRECTS + 1):
            target = _target(address)
            async with self._session.get(
                target, headers=_headers(address, stamp), allow_redirects=False
            ) as answer:
                if answer.status not in _REDIRECTS or "Location" not in answer.headers:
                    return await self._read(answer, stamp)
                address = self._redirected(address, urljoin(str(target), answer.headers["Location"]))
        raise ImageError(f"it redirects more than {_MOST_REDIRECTS} times")

    def _redirected(self, origin: Address, url: str) -> Address:
        if not self._access.allows(url) or (address := Address.of(url)).scheme in BUCKETS:
            raise ImageError(f"it redirects to {masked(url):.200}, which is not under an allowed prefix")
        return address._replace(login=origin.login) if address[:3] == origin[:3] else address

    async def _read(self, answer: aiohttp.ClientResponse, stamp: str) -> Fetched:
        if answer.status == 304 and stamp:
            return Fetched(None, stamp)
        if answer.status != 200:
            raise _refusal(answer)
        chunks: list[bytes] = []
        size, most = 0, self._access.max_bytes
        while max(size, answer.content_length or 0) <= most:
            if not (chunk := await answer.content.readany()):
                return Fetched(b"".join(chunks), _stamp_of(answer))
            chunks.append(chunk)
            size += len(chunk)
        raise ImageError(f"it is past the limit of {most:,} bytes")


def fetch(access: UrlAccess, url: str) -> bytes:
    with Fetcher(access) as fetcher:
        return fetcher.submit(url).result().content or b""


def _target(address: Address) -> URL:
    origin = URL.build(scheme=address.scheme, host=address.host, port=address.port)
    return URL(f"{origin}{address.path}{'?' if address.query else ''}{address.query}", encoded=True)


def _headers(address: Address, stamp: str) -> dict[str, str]:
    name, _, value = stamp.partition(": ")
    headers = {name: value} if name in _VALIDATORS.values() else {}
    if address.login:
        headers["Authorization"] = f"Basic {b64encode(address.login.encode()).decode()}"
    return headers


def _stamp_of(answer: aiohttp.ClientResponse) -> str:
    stamps = (
        f"{asking}: {answer.headers[name]}" for name, asking in _VALIDATORS.items() if name in answer.headers
    )
    return next((one for one in stamps if one.isascii() and one.isprintable()), UNVERSIONED)


def _refusal(answer: aiohttp.ClientResponse) -> ImageError:
    reason = f"the server answered {answer.status}"
    if answer.status not in _PASSING:
        return GoneError(reason) if answer.status in (404, 410) else ImageError(reason)
    error = _PassingError(reason)
    with suppress(ValueError):  # a date, which few servers send
        error.pause = int(answer.headers.get("Retry-After", 0))
    return error
