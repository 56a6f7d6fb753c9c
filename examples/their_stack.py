"""What the examples plug into: a toy embedding, and a collection of products. Use your own instead."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from qdrant_client import QdrantClient, models

DIMENSIONS = 12


def embed(path: str | Path) -> list[float]:
    with Image.open(path) as image:
        return (np.asarray(image.convert("RGB").resize((2, 2))).ravel() - 127.5).tolist()


def photos_in(folder: str) -> dict[str, Path]:
    """By their paths within the folder."""
    paths = (path for path in Path(folder).rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    return {path.relative_to(folder).as_posix(): path for path in sorted(paths)}


def arguments() -> tuple[str, str]:
    parser = argparse.ArgumentParser()
    parser.add_argument("photos", help="a folder")
    parser.add_argument("query", help="an image")
    given = parser.parse_args()
    if not photos_in(given.photos):
        parser.error(f"there is no JPEG or PNG file under {given.photos}")
    return given.photos, given.query


VECTORS = models.VectorParams(size=DIMENSIONS, distance=models.Distance.COSINE)


def products(folder: str) -> list[models.PointStruct]:
    return [
        models.PointStruct(id=n, vector=embed(path), payload={"image": name, "in_stock": n % 3 != 2})
        for n, (name, path) in enumerate(photos_in(folder).items())
    ]


def shop(folder: str) -> QdrantClient:
    """In place of QdrantClient("http://localhost:6333")."""
    client = QdrantClient(":memory:")
    client.create_collection("products", VECTORS)
    client.upsert("products", products(folder))
    return client
