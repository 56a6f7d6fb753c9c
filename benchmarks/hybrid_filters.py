"""The share of the exact top ten that `hybrid(share=1)` finds for a tenant with one point in twenty.

    python benchmarks/hybrid_filters.py URL IMAGES QUERIES

URL is a Qdrant node in cluster mode, which shard keys need. The script makes and deletes collections there.
IMAGES comes from `make_images.py`, and QUERIES is a folder of other photos.
"""

import argparse
import uuid
from pathlib import Path

import numpy as np
from measuring import by_kind, heading, row
from qdrant_client import QdrantClient, models

from roi_qdrant import ImageIndex

TITLES = {"small": "Linen Sofas", "large": "Oak Chairs"}
CHOICES = {
    "A keyword filter": {"filter": {"must": [{"key": "tenant", "match": {"value": "small"}}]}},
    "A shard key": {"shard_key_selector": "small"},
    "A full-text match": {"filter": {"must": [{"key": "title", "match": {"text": "linen"}}]}},
}


def fill(client, name, paths):
    vectors = np.random.default_rng(0).normal(size=(len(paths), 2)).tolist()
    space = models.VectorParams(size=2, distance=models.Distance.COSINE)
    client.create_collection(name, space, sharding_method=models.ShardingMethod.CUSTOM)
    client.create_payload_index(name, "tenant", "keyword")
    client.create_payload_index(name, "title", models.TextIndexParams(type="text", lowercase=True))
    for tenant, title in TITLES.items():
        fields = {"tenant": tenant, "title": title}
        points = [
            models.PointStruct(id=n, vector=vectors[n], payload={"image": str(path), **fields})
            for n, path in enumerate(paths)
            if (n % 20 == 0) == (tenant == "small")
        ]
        client.create_shard_key(name, tenant)
        client.upsert(name, points, shard_key_selector=tenant)


def report(index, queries):
    exact = [{hit.id for hit in index.search(**one, where="tenant=small", exact=True)} for one in queries]
    heading("Chosen by", "Share of the exact top ten")
    for name, choice in CHOICES.items():
        found = [{hit.id for hit in index.hybrid(**one, share=1, query=[1, 0], **choice)} for one in queries]
        row(name, f"{np.mean([len(a & b) / len(b) for a, b in zip(found, exact, strict=True)]):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("images", type=Path)
    parser.add_argument("queries", type=Path)
    options = parser.parse_args()
    client, name, root = QdrantClient(options.url, timeout=120), uuid.uuid4().hex, options.images.resolve()
    with ImageIndex.open(client, f"index_{name}") as index:
        try:
            fill(client, name, sorted(root.rglob("*.jpg")))
            index.attach(name, "image", root=root)
            report(index, by_kind(sorted(options.queries.rglob("*.jpg"))[:50])["box"])
        finally:
            index.drop()
            client.delete_collection(name)
