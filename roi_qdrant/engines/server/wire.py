"""Points as `qdrant-client` sends and returns them."""

import json
from typing import Any
from uuid import UUID

from qdrant_client import models

from roi_qdrant.engines.base import Json, Point, Sparse, wire_id
from roi_qdrant.ids import Key


def point_struct(point: Point, grpc: bool) -> models.PointStruct:
    vectors: Any = {
        space: sparse_vector(one) if isinstance(one, tuple) else one for space, one in point.vectors.items()
    }
    return models.PointStruct(id=wire_id(point.key), vector=vectors, payload=fitted(point.payload, grpc))


def fitted(value: Any, grpc: bool) -> Any:
    """In a gRPC payload an integer past 63 bits is a float."""
    if not grpc:
        return value
    if isinstance(value, dict):
        return {name: fitted(inner, grpc) for name, inner in value.items()}
    if isinstance(value, list):
        return [fitted(inner, grpc) for inner in value]
    return float(value) if isinstance(value, int) and value >= 2**63 else value


def entry_of(record: Any) -> tuple[Key, Json]:
    return key_from(record.id), record.payload or {}


def wire_bytes(point: Point) -> int:
    """No less than its size as JSON."""
    numbers = sum(2 * len(one[0]) if isinstance(one, tuple) else len(one) for one in point.vectors.values())
    return len(json.dumps(point.payload)) + 25 * numbers + 150


def sparse_vector(vector: Sparse) -> models.SparseVector:
    return models.SparseVector(indices=vector[0], values=vector[1])


def key_from(point_id: int | str | UUID) -> Key:
    return UUID(point_id) if isinstance(point_id, str) else point_id
