"""What the examples plug into: a toy embedding, and a collection of products. Use your own instead."""

from pathlib import Path

import numpy as np
from PIL import Image
from qdrant_client import QdrantClient, models

DIMENSIONS = 12


def embed(path: str | Path) -> list[float]:
    with Image.open(path) as image:
        return (np.asarray(image.convert("RGB").resize((2, 2))).ravel() - 127.5).tolist()


def photos_in(folder: str) -> list[Path]:
    return sorted(path for path in Path(folder).iterdir() if path.suffix.lower() in (".jpg", ".jpeg", ".png"))


VECTORS = models.VectorParams(size=DIMENSIONS, distance=models.Distance.COSINE)


def products(folder: str) -> list[models.PointStruct]:
    return [
        models.PointStruct(id=n, vector=embed(path), payload={"image": path.name, "in_stock": n % 3 != 2})
        for n, path in enumerate(photos_in(folder))
    ]


def shop(folder: str) -> QdrantClient:
    """In place of QdrantClient("http://localhost:6333")."""
    client = QdrantClient(":memory:")
    client.create_collection("products", VECTORS)
    client.upsert("products", products(folder))
    return client
