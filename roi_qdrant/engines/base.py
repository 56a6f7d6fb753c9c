"""What the layout needs from Qdrant: one index's two collections, and a manifest beside them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from numbers import Real
from os import PathLike
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from roi_qdrant.errors import InputError, StoreError
from roi_qdrant.ids import Key

Level = Literal["images", "regions"]
LEVELS: tuple[Level, Level] = ("regions", "images")  # in writing order: the image point is the commit record
Json = dict[str, Any]
IndexType = str | Json  # of a payload index: the name of a type, or Qdrant's JSON with parameters
Sparse = tuple[list[int], list[float]]
GRAPHS = {"images": (24, 100), "regions": (16, 64)}
"""HNSW's m and ef_construct. Images are far fewer, so their graph can be better."""


class VectorShape(NamedTuple):
    size: int
    distance: Literal["dot", "euclid"]


Spaces = Mapping[str, VectorShape | None]  # None for a sparse one, whose terms are weighed by IDF


class Point(NamedTuple):
    key: Key
    vectors: Mapping[str, list[float] | Sparse]  # by space; the unnamed one is ""
    payload: Json


class Nearest(NamedTuple):
    level: Level
    vector: list[float]
    limit: int
    filter: Json | None = None
    effort: float = 1.0
    space: str = ""

    @property
    def breadth(self) -> int:
        """HNSW's `ef`. At Qdrant's default, the limit itself, 100,000 images lose 7% of their best hits."""
        return self.limit + round(self.effort * min(3 * self.limit, 600 if self.level == "images" else 150))


@dataclass(frozen=True)
class ServerOptions:
    """How to reach a Qdrant server, and how to lay out new collections on it."""

    api_key: str | None = field(default=None, repr=False)  # default: $QDRANT_API_KEY
    grpc: bool = False
    grpc_port: int = 6334
    timeout: int = 30
    retries: int = 4
    shards: int | None = None
    replicas: int | None = None
    ca_cert: str | PathLike[str] | None = None  # a PEM file of the authorities to trust, for https

    def __post_init__(self) -> None:
        for name, least in (("timeout", 1), ("retries", 0), ("shards", 1), ("replicas", 1)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and float(value) >= least):
                raise InputError(f"{name} must be at least {least}, not {value!r}")


class StoreFullError(StoreError):
    """A server has no room, or is at a quota. It may still take deletions."""


class Engine(Protocol):
    """Filters are Qdrant's JSON. Every method may be called from any thread."""

    in_process: bool
    """Whether its calls work under the GIL, rather than wait for a network."""

    @property
    def location(self) -> str:
        """Where the index is, in words that are safe to print."""

    def read_manifest(self) -> Json | None:
        """None if the index does not exist."""

    def write_manifest(self, manifest: Json) -> None: ...

    def create(self, manifest: Json, spaces: Mapping[Level, Spaces]) -> None: ...

    def writing(self, activity: str) -> AbstractContextManager[None]:
        """Held around every change. `activity` is what a waiting process is told."""

    def upsert(self, level: Level, points: Sequence[Point]) -> None: ...

    def set_payloads(self, level: Level, changes: Sequence[tuple[Sequence[Key], Json]]) -> None:
        """Replace the given top-level payload fields. Points that do not exist are passed over."""

    def set_sparse(self, space: str, vectors: Mapping[Key, Sparse]) -> None: ...

    def delete(self, level: Level, keys: Sequence[Key]) -> None: ...

    def index_field(self, level: Level, field: str, schema: IndexType | None) -> None:
        """Create or replace a payload index; with None, drop it."""

    def retrieve(
        self,
        level: Level,
        keys: Sequence[Key],
        fields: Sequence[str],
        filter: Json | None = None,
        keep: bool = False,
    ) -> dict[Key, Json]:
        """`keep` says that these fields are asked for often, and that the caller will not change them."""

    def scroll(
        self,
        level: Level,
        fields: Sequence[str],
        filter: Json | None = None,
        page: int = 1000,
        start: Key | None = None,
    ) -> Iterator[tuple[Key, Json]]: ...

    def count(self, level: Level, filter: Json | None = None) -> int: ...

    def nearest(self, requests: Sequence[Nearest]) -> list[list[Key]]: ...

    def match_sparse(
        self, space: str, vector: Sparse, limit: int, filter: Json | None, corpus: Json | None
    ) -> dict[Key, float]:
        """Of images. A term's rarity is counted among those that pass `corpus` if the engine can."""

    def optimize(self, midway: bool = False) -> None:
        """Build search graphs if enough has been written; `midway`, only if very much. Searches go on."""

    def successor(self, is_ours: Callable[[str, IndexType], bool]) -> Engine:
        """Where a replacement is built. It inherits the owner's payload indexes, which are not `is_ours`."""

    def adopt(self, successor: Any) -> None:
        """Replace this index by its finished successor."""

    def drop(self) -> None:
        """Delete an unfinished successor."""

    def destroy(self) -> None:
        """Delete everything of this index, of every generation, and nothing else."""

    def release(self) -> None:
        """Let other processes in until the next call."""

    def close(self) -> None: ...


@runtime_checkable
class SharedEngine(Protocol):
    """An engine whose `writing` lets other processes write too, so that each change takes a brief turn."""

    def in_turn[T](self, action: Callable[[Json], T]) -> T:
        """Call `action` with the manifest while no one else writes. It must be safe to repeat."""

    def latest_manifest(self) -> Json | None:
        """In one request. None if no writer has changed it."""


def all_of(*filters: Json | None) -> Json | None:
    present = [one for one in filters if one]
    return {"must": present} if len(present) > 1 else next(iter(present), None)


def with_keys(keys: Sequence[Key]) -> Json:
    return {"must": [{"has_id": [wire_id(key) for key in keys]}]}


def wire_id(key: Key) -> int | str:
    return key if isinstance(key, int) else str(key)
