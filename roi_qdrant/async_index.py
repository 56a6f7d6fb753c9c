"""`ImageIndex` for asyncio: the work runs on threads, and an async client's requests on its own loop."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from roi_qdrant.index import ImageIndex
from roi_qdrant.profiles import Profile

P = ParamSpec("P")
T = TypeVar("T")

# Not the loop's own pool: our threads wait for requests that may need it to look up a host name.
_threads = ThreadPoolExecutor(8, "roi-qdrant")


class _Blocking:
    """An `AsyncQdrantClient` as another thread calls it."""

    def __init__(self, client: Any, loop: asyncio.AbstractEventLoop) -> None:
        self._client, self._loop = client, loop

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._client, name)
        if not inspect.iscoroutinefunction(member):
            return member
        return lambda *args, **kwargs: asyncio.run_coroutine_threadsafe(
            member(*args, **kwargs), self._loop
        ).result()


def _off_loop(function: Callable[..., T], *args: Any, **kwargs: Any) -> Awaitable[T]:
    loop = asyncio.get_running_loop()

    def usable(value: Any) -> Any:
        is_async_client = inspect.iscoroutinefunction(getattr(value, "query_points", None))
        return _Blocking(value, loop) if is_async_client else value

    call = partial(function, *map(usable, args), **{name: usable(value) for name, value in kwargs.items()})
    return loop.run_in_executor(_threads, call)


def _awaitable(
    method: Callable[Concatenate[ImageIndex, P], T],
) -> Callable[Concatenate[AsyncImageIndex, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: AsyncImageIndex, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _off_loop(method, self._index, *args, **kwargs)

    return call


class AsyncImageIndex:
    """The methods of `ImageIndex`, awaited. Any `QdrantClient` argument may be an `AsyncQdrantClient`."""

    def __init__(self, index: ImageIndex) -> None:
        self._index = index

    @classmethod
    async def open(
        cls, store: Any, collection: str = "images", profile: str | Profile | None = None, **options: Any
    ) -> Self:
        return cls(await _off_loop(ImageIndex.open, store, collection, profile, **options))

    search = _awaitable(ImageIndex.search)
    search_many = _awaitable(ImageIndex.search_many)
    describe = _awaitable(ImageIndex.describe)
    rerank = _awaitable(ImageIndex.rerank)
    hybrid = _awaitable(ImageIndex.hybrid)
    get = _awaitable(ImageIndex.get)
    info = _awaitable(ImageIndex.info)
    ingest = _awaitable(ImageIndex.ingest)
    attach = _awaitable(ImageIndex.attach)
    remove = _awaitable(ImageIndex.remove)
    reindex = _awaitable(ImageIndex.reindex)
    copy = _awaitable(ImageIndex.copy)
    close = _awaitable(ImageIndex.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
