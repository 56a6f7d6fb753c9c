"""What an index holds."""

from dataclasses import dataclass

from roi_qdrant.engines.base import Json
from roi_qdrant.errors import StoreError
from roi_qdrant.store.conditions import field_types
from roi_qdrant.store.site import Site


@dataclass(frozen=True)
class IndexInfo:
    images: int  # those that a search can return
    regions: int
    missing: int
    profile: str  # its parts, joined by +
    profile_version: int  # this and the next two are of the first part
    parameters: Json
    model: Json
    format: int
    fields: dict[str, str | None]  # indexed metadata, by type; None where types are mixed
    attached: str | None
    location: str


def summarise(site: Site) -> IndexInfo:
    if (store := site.open()) is None:
        raise StoreError(f"the index in {site.location} has been deleted")
    manifest = store.manifest
    first = manifest.profile_version, manifest.parameters, manifest.model
    return IndexInfo(
        *store.counts(),
        manifest.profile_name,
        *first,
        manifest.format,
        field_types(store),
        manifest.host,
        site.location,
    )
