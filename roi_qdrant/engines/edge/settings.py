"""How Edge's shards, graphs and payload indexes are set up."""

import qdrant_edge as edge

from roi_qdrant.engines.base import GRAPHS, Level, Spaces

SCAN_BYTES = 4 << 20
"""Scanning this many bytes of vectors is about as quick as walking a graph."""
SEGMENT_POINTS = 600_000
"""Building a graph takes about 1.5 KB of memory a point, so larger shards have several."""


# These vectors only choose candidates, so eight bits do; Turbo8 also scans 2.5 times as fast.
_KINDS = {
    "dot": (edge.Distance.Dot, edge.VectorStorageDatatype.Turbo8),
    "euclid": (edge.Distance.Euclid, edge.VectorStorageDatatype.Float16),
}


def vector_bytes(spaces: Spaces) -> int:
    """Of the largest dense vector."""
    return max(shape.size * (1 if shape.distance == "dot" else 2) for shape in spaces.values() if shape)


def shard_config(level: Level, spaces: Spaces) -> edge.EdgeConfig:
    dense = {
        name: edge.EdgeVectorParams(shape.size, _KINDS[shape.distance][0], datatype=_KINDS[shape.distance][1])
        for name, shape in spaces.items()
        if shape
    }
    sparse = {
        name: edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf) for name in spaces.keys() - dense.keys()
    }
    return edge.EdgeConfig(
        vectors=dense,
        sparse_vectors=sparse or None,
        hnsw_config=edge.HnswIndexConfig(*GRAPHS[level], full_scan_threshold=SCAN_BYTES >> 10),
        optimizers=edge.EdgeOptimizersConfig(
            default_segment_number=2,
            indexing_threshold=max(SCAN_BYTES >> 14, 1),  # in KB; 0 would mean never
            max_segment_size=SEGMENT_POINTS * vector_bytes(spaces) >> 10,
        ),
        max_search_threads=1,
    )
