"""`ImageIndex` for asyncio: the work runs on threads, and an async client's requests on its own loop."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial, wraps
from itertools import islice
from typing import Any, Concatenate, Self

from roi_qdrant.errors import StoreError
from roi_qdrant.index import ImageIndex
from roi_qdrant.ingest.check import CheckReport
from roi_qdrant.profiles import Profile, Wanted
from roi_qdrant.store.records import StoredImage

# Not the loop's own pool: our threads wait for requests that may need it to look up a host name.
# Writers take turns, and have their own so that a queue of them holds up no search.
_readers, _writers = ThreadPoolExecutor(16, "roi-qdrant-read"), ThreadPoolExecutor(8, "roi-qdrant-write")


def _blocking(function: Callable[..., Any], loop: asyncio.AbstractEventLoop) -> Callable[..., Any]:
    """A coroutine function as another thread calls it."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if not loop.is_closed():
            future = asyncio.run_coroutine_threadsafe(function(*args, **kwargs), loop)
            # A loop that ends drops its work unfinished, and a thread left waiting would keep Python alive.
            while not (future.done() or loop.is_closed()):
                wait([future], timeout=0.5)
            if future.done():
                return future.result()
        raise StoreError("the event loop that this index was opened on has closed: open it again")

    return call


class _BlockingClient:
    def __init__(self, client: Any, loop: asyncio.AbstractEventLoop) -> None:
        self._client, self._loop = client, loop

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._client, name)
        return _blocking(member, self._loop) if inspect.iscoroutinefunction(member) else member


def _off_loop[T](
    threads: ThreadPoolExecutor, function: Callable[..., T], /, *args: Any, **kwargs: Any
) -> Awaitable[T]:
    loop = asyncio.get_running_loop()

    def usable(value: Any) -> Any:
        if inspect.iscoroutinefunction(getattr(value, "query_points", None)):
            return _BlockingClient(value, loop)
        return _blocking(value, loop) if inspect.iscoroutinefunction(value) else value

    call = partial(function, *map(usable, args), **{name: usable(value) for name, value in kwargs.items()})
    return loop.run_in_executor(threads, copy_context().run, call)


def _awaitable[**P, T](
    method: Callable[Concatenate[ImageIndex, P], T], threads: ThreadPoolExecutor = _readers
) -> Callable[Concatenate[AsyncImageIndex, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: AsyncImageIndex, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _off_loop(threads, method, self._index, *args, **kwargs)

    return call


class AsyncImageIndex:
    """The methods of `ImageIndex`, awaited. A client may be an `AsyncQdrantClient`, and a loader `async`."""

    def __init__(self, index: ImageIndex) -> None:
        self._index = index

    @classmethod
    async def open(
        cls, store: Any, collection: str = "images", profile: Wanted | None = None, **options: Any
    ) -> Self:
        return cls(await _off_loop(_readers, ImageIndex.open, store, collection, profile, **options))

    @staticmethod
    async def check(store: Any, *args: Any, **options: Any) -> CheckReport:
        return await _off_loop(_writers, ImageIndex.check, store, *args, **options)

    @property
    def profile(self) -> Profile:
        return self._index.profile

    @property
    def reads_words(self) -> bool:
        return self._index.reads_words

    search = _awaitable(ImageIndex.search)
    search_many = _awaitable(ImageIndex.search_many)
    search_objects = _awaitable(ImageIndex.search_objects)
    describe = _awaitable(ImageIndex.describe)
    rerank = _awaitable(ImageIndex.rerank)
    hybrid = _awaitable(ImageIndex.hybrid)
    duplicates = _awaitable(ImageIndex.duplicates)
    get = _awaitable(ImageIndex.get)
    file = _awaitable(ImageIndex.file)
    info = _awaitable(ImageIndex.info)
    ingest = _awaitable(ImageIndex.ingest, _writers)
    attach = _awaitable(ImageIndex.attach, _writers)
    remove = _awaitable(ImageIndex.remove, _writers)
    reindex = _awaitable(ImageIndex.reindex, _writers)
    copy = _awaitable(ImageIndex.copy, _writers)
    drop = _awaitable(ImageIndex.drop, _writers)
    close = _awaitable(ImageIndex.close)

    async def images(self, *args: Any, **kwargs: Any) -> AsyncIterator[StoredImage]:
        found = await _off_loop(_readers, self._index.images, *args, **kwargs)
        while page := await _off_loop(_readers, lambda: [*islice(found, 1000)]):
            for image in page:
                yield image

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
