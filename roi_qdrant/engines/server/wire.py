"""Points as `qdrant-client` sends and returns them."""

import json
from typing import Any
from uuid import UUID

from qdrant_client import models

from roi_qdrant.engines.base import TEXT_VECTOR, Json, Point, Sparse, wire_id
from roi_qdrant.ids import Key, owner_of

_ID_FIELDS = ("id", "image")  # an image point's own id, and a region point's owner


def point_struct(point: Point, grpc: bool) -> models.PointStruct:
    key, vector, payload, text = point
    return models.PointStruct(
        id=wire_id(key),
        vector={"": vector, TEXT_VECTOR: sparse_vector(text)} if text else vector,
        payload=fitted(payload, grpc),
    )


def fitted(value: Any, grpc: bool) -> Any:
    """In a gRPC payload an integer past 63 bits is a float. `entry_of` restores such an id."""
    if not grpc:
        return value
    if isinstance(value, dict):
        return {name: fitted(inner, grpc) for name, inner in value.items()}
    if isinstance(value, list):
        return [fitted(inner, grpc) for inner in value]
    return float(value) if isinstance(value, int) and value >= 2**63 else value


def entry_of(record: Any) -> tuple[Key, Json]:
    key, payload = key_from(record.id), record.payload or {}
    for name in _ID_FIELDS:
        if isinstance(payload.get(name), float):
            payload[name] = key if name == "id" else owner_of(key)
    return key, payload


def wire_bytes(point: Point) -> int:
    """No less than its size as JSON."""
    numbers = len(point.vector) + (2 * len(point.text[0]) if point.text else 0)
    return len(json.dumps(point.payload)) + 25 * numbers + 150


def sparse_vector(text: Sparse) -> models.SparseVector:
    return models.SparseVector(indices=text[0], values=text[1])


def key_from(point_id: int | str | UUID) -> Key:
    return UUID(point_id) if isinstance(point_id, str) else point_id
