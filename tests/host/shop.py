"""A host's collection whose query puts the points in the order of their numbers."""

from qdrant_client import models

QUERY = {"query": [1, 0]}


def point(number, id=None, **payload):
    return models.PointStruct(id=number if id is None else id, vector=[1 - number / 200, 1], payload=payload)


def open_shop(client, points, distance="Dot"):
    client.create_collection("products", models.VectorParams(size=2, distance=distance))
    client.upsert("products", points)


def matching(key, value):
    return {"must": [{"key": key, "match": {"value": value}}]}


def names(*seeds):
    return [f"{seed:03}.jpg" for seed in seeds]


def ids(hits):
    return [hit.id for hit in hits]
