"""What an index holds."""

from dataclasses import dataclass

from roi_qdrant.engines.base import Engine, Json
from roi_qdrant.errors import StoreError
from roi_qdrant.store.store import MISSING, Store


@dataclass(frozen=True)
class IndexInfo:
    images: int  # those that a search can return
    regions: int
    missing: int
    profile: str
    profile_version: int
    parameters: Json
    model: Json
    format: int
    fields: dict[str, str | None]  # indexed metadata, by type; None where types are mixed
    attached: str | None
    location: str


def summarise(engine: Engine) -> IndexInfo:
    images, missing = engine.count("images"), engine.count("images", {"must": [MISSING]})
    regions = engine.count("regions") - (engine.count("regions", {"must": [MISSING]}) if missing else 0)
    store = Store.open(engine, None)
    if store is None:
        raise StoreError(f"the index in {engine.location} has been deleted")
    manifest = store.manifest
    types = manifest.indexes | {key: schema["type"] for key, schema in manifest.adopted_indexes().items()}
    return IndexInfo(
        images=images - missing,
        regions=regions,
        missing=missing,
        profile=manifest.profile,
        profile_version=manifest.profile_version,
        parameters=manifest.parameters,
        model=manifest.model,
        format=manifest.format,
        fields={
            key.removeprefix("metadata."): schema
            for key, schema in types.items()
            if key.startswith("metadata.")
        },
        attached=manifest.host,
        location=engine.location,
    )
