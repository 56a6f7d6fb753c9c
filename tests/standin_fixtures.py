"""Fixtures for tests that talk to the stand-in. A module asks for them by importing them."""

from types import SimpleNamespace

import pytest
from qdrant_client import QdrantClient, models

from roi_qdrant import ImageIndex, ImageRecord, ServerOptions
from roi_qdrant.store import remote
from tests.standin import StandIn
from tests.standin_grpc import serve_grpc
from tests.standin_rest import serve_rest

__all__ = ["pauses", "protocol", "server"]


class Running(StandIn):
    def open(self, protocol="rest", collection="images", profile=None, **options):
        settings = ServerOptions(grpc=protocol == "grpc", grpc_port=self.grpc_port, **options)
        return ImageIndex.open(self.url, collection, profile, server=settings)

    def client(self, kind=QdrantClient, protocol="rest", **options):
        grpc = protocol == "grpc"
        return kind(
            self.url, prefer_grpc=grpc, grpc_port=self.grpc_port, check_compatibility=False, **options
        )

    def add_products(self, count):
        """Someone else's collection: product n shows photo n, and is the nth nearest to [1, 0]."""
        client = self.client()
        client.create_collection("products", models.VectorParams(size=2, distance=models.Distance.COSINE))
        points = [
            models.PointStruct(id=n, vector=[1, n / 10], payload={"image": f"{n:03}.jpg", "shop": n % 2})
            for n in range(count)
        ]
        client.upsert("products", points)
        client.close()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("QDRANT_API_KEY", raising=False)
    standin = Running()
    with serve_rest(standin) as standin.url, serve_grpc(standin) as standin.grpc_port:
        yield standin


@pytest.fixture(params=["rest", "grpc"])
def protocol(request):
    return request.param


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between tries, recorded and not waited for."""
    asked = []
    monkeypatch.setattr(remote, "time", SimpleNamespace(sleep=asked.append))
    return asked


def records(photos, count):
    return [
        ImageRecord(photos / f"{n:03}.jpg", n, {"shop": n % 2, "title": "oak chair" if n % 3 else "lamp"})
        for n in range(count)
    ]
