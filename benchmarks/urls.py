"""`attach` from URLs that answer after a delay, against the same photos as local files, in turns.

python benchmarks/urls.py PHOTOS
"""

import argparse
import asyncio
import multiprocessing
import socket
import tempfile
from pathlib import Path

import numpy as np
from aiohttp import web
from measuring import seconds
from qdrant_client import QdrantClient, models

from roi_qdrant import ImageIndex


def serve(listener, photos, delay):
    async def photo(request):
        await asyncio.sleep(delay)
        return web.Response(body=photos[int(request.match_info["number"])].read_bytes())

    app = web.Application()
    app.router.add_get("/{number}.jpg", photo)
    web.run_app(app, sock=listener, print=None)


def attach(client, key, **source):
    with tempfile.TemporaryDirectory() as store, ImageIndex.open(store) as index:
        report = index.attach("products", key, client=client, **source)
    assert report.added == client.count("products").count, report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--delay", type=float, default=0.1)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    root, listener = options.photos.resolve(), socket.create_server(("127.0.0.1", 0), backlog=512)
    photos, prefix = sorted(root.rglob("*.jpg")), f"http://127.0.0.1:{listener.getsockname()[1]}/"
    multiprocessing.Process(target=serve, args=(listener, photos, options.delay), daemon=True).start()
    client = QdrantClient(":memory:")
    client.create_collection("products", {})
    payloads = [{"path": str(path), "url": f"{prefix}{n}.jpg"} for n, path in enumerate(photos)]
    client.upsert(
        "products", [models.PointStruct(id=n, vector={}, payload=one) for n, one in enumerate(payloads)]
    )
    times = [
        (seconds(attach, client, "path", root=root), seconds(attach, client, "url", allow_urls=prefix))
        for _ in range(options.rounds)
    ]
    files, urls = np.median(times, axis=0)
    print(f"{len(photos):,} photos: files {files:.1f} s, URLs {urls:.1f} s, {urls / files:.2f} times as long")
