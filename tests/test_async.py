"""`AsyncImageIndex`, with an `AsyncQdrantClient` and without."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from qdrant_client import AsyncQdrantClient

from roi_qdrant import AsyncImageIndex, ImageIndex, InputError, Stored, StoreError
from roi_qdrant.async_index import _blocking
from tests.catalogue import records
from tests.standin import Refusal


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


def test_an_async_application_attaches_searches_and_reranks(server, protocol, shared_photos):
    server.add_products(4)

    async def fetch(point):
        await asyncio.sleep(0)
        return (shared_photos / point.payload["image"]).read_bytes()

    async def application():
        client = server.client(AsyncQdrantClient, protocol)
        async with await AsyncImageIndex.open(client) as index:
            assert (await index.attach("products", "image", loader=fetch, workers=0)).added == 4
            found = await client.query_points("products", query=[1, 0])
            hits = await index.rerank(shared_photos / "003.jpg", found, share=1)
            assert (hits[0].id, hits[0].host_score) == (3, found.points[3].score)
            assert (await index.hybrid(Stored(2), query=[1, 0], share=1))[0].id == 2
            answers = await asyncio.gather(*(index.search(Stored(n)) for n in range(4)))
            assert [hits[0].id for hits in answers] == [0, 1, 2, 3]
            assert [image.id async for image in index.images(after=1)] == [2, 3]
        assert await client.collection_exists("products")
        await client.close()

    asyncio.run(application())


def test_an_async_clients_requests_are_repeated(standin, protocol, pauses):
    async def application():
        async with await AsyncImageIndex.open(standin.client(AsyncQdrantClient, protocol)) as index:
            standin.fail("retrieve", "drop", Refusal(429, retry_after=3))
            assert await index.get(1) is None

    asyncio.run(application())
    assert pauses[1] == 3


@pytest.mark.parametrize("given", ["client", "url"])
def test_the_loop_runs_while_a_rerank_waits_for_the_server(standin, given, shared_photos):
    async def application():
        store = standin.client(AsyncQdrantClient) if given == "client" else standin.url
        async with await AsyncImageIndex.open(store) as index:
            standin.requests.clear()
            standin.fail("retrieve", "stall")
            waiting = asyncio.create_task(index.rerank(shared_photos / "000.jpg", [7]))
            await until(lambda: standin.seen("retrieve"))
            assert (await index.info()).images == 0
            assert not waiting.done()
            standin.released.set()
            assert [hit.id for hit in await waiting] == [7]

    asyncio.run(application())


def test_queued_writers_hold_up_no_search(tmp_path, shared_photos):
    started, go_on = threading.Event(), threading.Event()

    def slow_source():
        started.set()
        go_on.wait(30)
        yield from records(shared_photos, 2)

    async def application():
        async with await AsyncImageIndex.open(tmp_path) as index:
            await index.ingest(records(shared_photos, 1), workers=0)
            writers = [asyncio.create_task(index.ingest(slow_source(), workers=0))]
            await until(started.is_set)
            writers += [asyncio.create_task(index.remove([99])) for _ in range(20)]
            await asyncio.sleep(0)
            assert [hit.id for hit in await index.search(Stored(0))] == [0]
            assert not any(writer.done() for writer in writers)
            go_on.set()
            assert (await asyncio.gather(*writers))[0].added == 1
            with pytest.raises(InputError, match="limit"):
                await index.search(Stored(0), limit=0)

    asyncio.run(application())


def test_a_thread_does_not_wait_for_a_loop_that_has_closed():
    loop, started = asyncio.new_event_loop(), []
    loop.set_exception_handler(lambda *abandoned_task: None)

    async def never_answered():
        started.append(True)
        await asyncio.Event().wait()

    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(_blocking(never_answered, loop))
        loop.run_until_complete(until(lambda: started))
        loop.close()
        with pytest.raises(StoreError, match="has closed"):
            waiting.result(20)


def test_an_async_client_is_refused_by_the_blocking_index():
    with pytest.raises(InputError, match="AsyncImageIndex"):
        ImageIndex.open(AsyncQdrantClient(":memory:"))


def test_every_method_has_its_twin():
    public = {name for name in dir(ImageIndex) if not name.startswith("_")}
    assert public <= vars(AsyncImageIndex).keys()
