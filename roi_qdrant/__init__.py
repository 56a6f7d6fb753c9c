"""Region-aware image search for Qdrant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from roi_qdrant.errors import (
    ImageError,
    ImageTooLargeError,
    InputError,
    ProfileError,
    RoiQdrantError,
    StoreBusyError,
    StoreDamagedError,
    StoreError,
    StoreUnreachableError,
    UnknownImageError,
)

if TYPE_CHECKING:
    from roi_qdrant.async_index import AsyncImageIndex
    from roi_qdrant.duplicates import Duplicate
    from roi_qdrant.engines.base import ServerOptions
    from roi_qdrant.fetching.access import UrlAccess
    from roi_qdrant.images.decode import Page
    from roi_qdrant.index import ImageIndex
    from roi_qdrant.ingest.report import IngestReport
    from roi_qdrant.ingest.wanted import ImageRecord
    from roi_qdrant.models import Features, Query, Region, Weights
    from roi_qdrant.profiles import Part, Profile, extract
    from roi_qdrant.search.examples import Crop, Stored, Words
    from roi_qdrant.search.hits import Hit, Match
    from roi_qdrant.search.scoring import RegionFilter

# Loaded on first use: a worker process, or `--help`, needs few of them.
_MODULES = {
    "async_index": ["AsyncImageIndex"],
    "duplicates": ["Duplicate"],
    "fetching.access": ["UrlAccess"],
    "images.decode": ["Page"],
    "index": ["ImageIndex"],
    "ingest.report": ["IngestReport"],
    "ingest.wanted": ["ImageRecord"],
    "models": ["Features", "Query", "Region", "Weights"],
    "profiles": ["Part", "Profile", "extract"],
    "search.examples": ["Crop", "Stored", "Words"],
    "search.hits": ["Hit", "Match"],
    "search.scoring": ["RegionFilter"],
    "engines.base": ["ServerOptions"],
}

__all__ = [
    "AsyncImageIndex",
    "Crop",
    "Duplicate",
    "Features",
    "Hit",
    "ImageError",
    "ImageIndex",
    "ImageRecord",
    "ImageTooLargeError",
    "IngestReport",
    "InputError",
    "Match",
    "Page",
    "Part",
    "Profile",
    "ProfileError",
    "Query",
    "Region",
    "RegionFilter",
    "RoiQdrantError",
    "ServerOptions",
    "StoreBusyError",
    "StoreDamagedError",
    "StoreError",
    "StoreUnreachableError",
    "Stored",
    "UnknownImageError",
    "UrlAccess",
    "Weights",
    "Words",
    "extract",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
