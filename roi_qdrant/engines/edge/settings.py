"""How Edge's shards, graphs and payload indexes are set up."""

from typing import Any

import qdrant_edge as edge

from roi_qdrant.engines.base import GRAPHS, TEXT_VECTOR, Part, VectorShape

SCAN_BYTES = 4 << 20
"""Scanning this many bytes of vectors is about as quick as walking a graph."""
SEGMENT_POINTS = 600_000
"""Building a graph takes about 1.5 KB of memory a point, so larger shards have several."""


def vector_bytes(shape: VectorShape) -> int:
    return shape.size * (1 if shape.distance == "dot" else 2)


def shard_config(part: Part, shape: VectorShape) -> edge.EdgeConfig:
    # These vectors only choose candidates, so eight bits do; Turbo8 also scans 2.5 times as fast.
    distance, datatype = {
        "dot": (edge.Distance.Dot, edge.VectorStorageDatatype.Turbo8),
        "euclid": (edge.Distance.Euclid, edge.VectorStorageDatatype.Float16),
    }[shape.distance]
    text = {TEXT_VECTOR: edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)}
    return edge.EdgeConfig(
        vectors={"": edge.EdgeVectorParams(shape.size, distance, datatype=datatype)},
        sparse_vectors=text if part == "images" else None,
        hnsw_config=edge.HnswIndexConfig(*GRAPHS[part], full_scan_threshold=SCAN_BYTES >> 10),
        optimizers=edge.EdgeOptimizersConfig(
            default_segment_number=2,
            indexing_threshold=max(SCAN_BYTES >> 14, 1),  # in KB; 0 would mean never
            max_segment_size=SEGMENT_POINTS * vector_bytes(shape) >> 10,
        ),
        max_search_threads=1,
    )


def index_params(field: str, schema: str) -> Any:
    if field.startswith("metadata."):
        return getattr(edge.PayloadSchemaType, schema.title())
    # Our own fields need no graph links of their own, and loading them would slow every opening.
    exact_only = {"lookup": True, "range": False} if schema == "integer" else {}
    kind = getattr(edge, f"{schema.title()}IndexParams")
    return kind(enable_hnsw=False, memory=edge.Memory.Cold, **exact_only)
