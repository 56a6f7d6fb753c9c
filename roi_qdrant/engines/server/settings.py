"""How collections and payload indexes are set up on a server, and what a reindex keeps of the owner's."""

from collections.abc import Callable
from typing import Any

from qdrant_client import models

from roi_qdrant.engines.base import GRAPHS, IndexType, Json, Level, ServerOptions, Spaces

_ARGUMENT_NAMES = {"vectors": "vectors_config", "sparse_vectors": "sparse_vectors_config"}


def creation(level: Level, spaces: Spaces, mark: Json, options: ServerOptions, old: Any) -> Json:
    """The arguments of `create_collection`. `old` describes the collection that this will replace, if any."""
    settings = _settings_of(old.config) if old else _defaults(level)
    base, sparse = settings["vectors"].get("", settings["vectors"]), settings.get("sparse_vectors", {})
    dense = {
        name: base | {"size": one.size, "distance": one.distance.title()}
        for name, one in spaces.items()
        if one
    }
    settings["vectors"] = dense[""] if len(dense) == 1 else dense
    settings["sparse_vectors"] = {
        name: sparse.get(name, {"modifier": "idf"}) for name in spaces.keys() - dense.keys()
    } or None
    settings["metadata"] = settings.get("metadata", {}) | mark
    if options.shards:
        settings["shard_number"] = options.shards
    if options.replicas and options.replicas != settings.get("replication_factor"):
        settings["replication_factor"] = options.replicas
        if old:
            wanted = max(settings.get("write_consistency_factor", 1), _acknowledging(options.replicas))
            settings["write_consistency_factor"] = min(wanted, options.replicas)
    request = models.CreateCollection.model_validate(settings)
    return {_ARGUMENT_NAMES.get(name, name): value for name, value in request if value is not None}


def _defaults(level: Level) -> Json:
    return {
        "vectors": {"datatype": "float16"},
        "hnsw_config": {"m": GRAPHS[level][0], "ef_construct": GRAPHS[level][1]},
    }


def _settings_of(config: Any) -> Json:
    found = config.model_dump(exclude_none=True)
    found |= found["params"] | {"optimizers_config": found["optimizer_config"]}
    return {name: value for name, value in found.items() if name in models.CreateCollection.model_fields}


def _acknowledging(replicas: int) -> int:
    """A write goes to every live replica. Two must take it where that leaves one that may be dead."""
    return 2 if replicas > 2 else 1


def after_creation(new: Any, old: Any) -> models.CollectionParamsDiff | None:
    """What `create_collection` cannot set, or what depends on the server's own defaults."""
    params = new.config.params
    if old:
        kept = old.config.params.model_dump(include={"read_fan_out_factor", "read_fan_out_delay_ms"})
        changes = {name: value for name, value in kept.items() if value is not None}
    else:
        least = _acknowledging(params.replication_factor or 1)
        changes = (
            {"write_consistency_factor": least} if (params.write_consistency_factor or 1) < least else {}
        )
    return models.CollectionParamsDiff(**changes) if changes else None


def index_schema(field: str, schema: IndexType) -> Any:
    return models.CreateFieldIndex.model_validate({"field_name": field, "field_schema": schema}).field_schema


def schema_of(index: Any) -> IndexType:
    """Of a payload index that a server describes."""
    return index.params.model_dump(mode="json", exclude_none=True) if index.params else index.data_type.value


def owners_indexes(info: Any, is_ours: Callable[[str, IndexType], bool]) -> dict[str, IndexType]:
    """The payload indexes of a collection that are not as roi-qdrant made them."""
    found = {field: schema_of(index) for field, index in info.payload_schema.items()}
    return {field: one for field, one in found.items() if not is_ours(field, one)}
