"""Re-rank in an asyncio application, with its own `AsyncQdrantClient`.

python examples/async_rerank.py PHOTOS QUERY.jpg
"""

import asyncio

from qdrant_client import AsyncQdrantClient
from their_stack import VECTORS, arguments, embed, products

from roi_qdrant import AsyncImageIndex


async def main(photos: str, query: str) -> None:
    client = AsyncQdrantClient(":memory:")
    await client.create_collection("products", VECTORS)
    await client.upsert("products", products(photos))

    async with await AsyncImageIndex.open(client) as index:
        await index.attach("products", path_key="image", root=photos)

        # The query's regions are extracted while your own query runs.
        regions, found = await asyncio.gather(
            index.describe(query), client.query_points("products", query=embed(query), limit=200)
        )
        for hit in await index.rerank(regions, found, limit=5):
            print(f"{hit.score:.3f}", hit.metadata["image"], hit.box)
    await client.close()


asyncio.run(main(*arguments()))
