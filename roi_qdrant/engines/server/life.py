"""An index on a server as a whole: its creation, its manifest, its writers' turns, and its replacement."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Self

from roi_qdrant.engines.base import LEVELS, IndexType, Json, Level, Spaces, VectorShape
from roi_qdrant.engines.server import turns
from roi_qdrant.engines.server.control import ControlPoint
from roi_qdrant.engines.server.generations import Generations, mark_of, marked
from roi_qdrant.engines.server.remote import ForbiddenError, NotFoundError, Remote, dotted
from roi_qdrant.engines.server.settings import (
    after_creation,
    creation,
    index_schema,
    owners_indexes,
    schema_of,
)
from roi_qdrant.engines.server.strict import Limits
from roi_qdrant.errors import StoreError

OLDEST_SERVER = (1, 16)  # the first with collection metadata and conditional upserts

log = logging.getLogger(__name__)


class ServerLife:
    in_process = False

    def __init__(self, remote: Remote, name: str, generation: int | None = None) -> None:
        self.remote, self.location, self._call = remote, remote.location, remote.call
        self._generations, self._generation = Generations(remote, name), generation
        self.names = self._generations.names(generation)
        self._control = ControlPoint(remote, self.names["regions"])
        self._turns = turns.Turns(self._control, self._prepare_control)
        self._writer, self._activity = threading.RLock(), "a write"
        self._known_limits: dict[Level, Limits] = {}
        self._has_existed = False
        self._replaced: dict[Level, Any] = {}  # the collections that these will replace
        self._owners_indexes: dict[Level, dict[str, IndexType]] = {}

    def check_version(self) -> None:
        if self.remote.version < OLDEST_SERVER:
            found, oldest = dotted(self.remote.version), dotted(OLDEST_SERVER)
            raise StoreError(f"{self.location} is version {found}: roi-qdrant needs {oldest} or newer")

    def _describe(self, level: Level) -> Any:
        if info := self._generations.describe(self.names[level]):
            self._known_limits[level] = Limits(info.config.strict_mode_config)
            if (info.config.params.replication_factor or 1) > 1:
                self.remote.expect_replicas()
        return info

    def _info(self, level: Level) -> Any:
        return self._call("get_collection", self.names[level])

    def _limits(self, level: Level) -> Limits:
        limits = self._known_limits.get(level) or Limits(self._info(level).config.strict_mode_config)
        self._known_limits[level] = limits
        return limits

    def read_manifest(self) -> Json | None:
        self._known_limits.pop("regions", None)  # strict mode may have changed since
        mark = mark_of(self._describe("images"))
        if mark is None and self._generation is None:
            mark = self._recovered_mark()
        if mark is None:
            return None
        self._has_existed = True
        try:
            return self.latest_manifest() or mark["manifest"]
        except NotFoundError:
            if self._describe("images") and not self._describe("regions") and self._describe("images"):
                raise StoreError(
                    f"{self.location} has the collection {self.names['images']!r} but not "
                    f"{self.names['regions']!r}: restore that too, or delete both"
                ) from None
        return self.read_manifest()  # a reindex or a drop came between the two requests

    def _recovered_mark(self) -> Json | None:
        try:
            if self._has_existed:  # a key for two collections lists no others, so ask whether it is one
                self._generations.describe(self._generations.names(2)["images"])
            self._generations.recover()
        except ForbiddenError:
            # Only a key that manages collections can finish a swap, which is likely under way.
            deadline = time.monotonic() + turns.LEASE
            while self._has_existed and not self._describe("images") and time.monotonic() < deadline:
                time.sleep(0.1)
            if not self._has_existed:
                raise StoreError(
                    f"the index {self._generations.name!r} in {self.location} lacks its aliases, as after a "
                    "restore: open it once with a key that may manage collections"
                ) from None
        return mark_of(self._describe("images"))

    def latest_manifest(self) -> Json | None:
        board = self._control.read()
        return board.manifest if board else None

    def write_manifest(self, manifest: Json) -> None:
        self.in_turn(lambda _: self._turns.write_manifest(manifest))

    def _prepare_control(self) -> None:
        if (manifest := self.read_manifest()) is None:
            raise StoreError(f"the index in {self.location} has been deleted")
        with suppress(NotFoundError):  # in a swap; the next claim will tell
            if self._control.read() is None:
                self._control.create(manifest)

    @contextmanager
    def writing(self, activity: str) -> Iterator[None]:
        with self._writer:
            self._activity = activity
            yield

    def in_turn[T](self, action: Callable[[Json], T]) -> T:
        def unless_adopted(manifest: Json) -> T:
            if self._generations.next() != self._generation:
                raise StoreError("another reindex has just rebuilt this index: open it again")
            return action(manifest)

        with self._writer:
            is_new_turn_on_successor = self._generation and not self._turns.held
            return self._turns.run(self._activity, unless_adopted if is_new_turn_on_successor else action)

    def _write(self, method: str, level: Level, *arguments: Any) -> None:
        self.remote.send(method, (self.names[level], *arguments), before_each_try=self._turns.check)

    def create(self, manifest: Json, spaces: Mapping[Level, Spaces]) -> None:
        self._clear_lone_regions(spaces["regions"][""])
        for level in LEVELS:
            if not self._describe(level):
                old, name = self._replaced.get(level), self.names[level]
                mark = marked(manifest if level == "images" else {}, building=bool(old) and level == "images")
                self._call(
                    "create_collection",
                    name,
                    **creation(level, spaces[level], mark, self.remote.options, old),
                )
                if changes := after_creation(self._info(level), old):
                    self._call("update_collection", name, collection_params=changes)
        if (self.read_manifest() or {}).get("signature") != manifest["signature"]:
            raise StoreError(f"another process is creating {self._generations.name!r} with another profile")
        self._prepare_control()
        self._index_as_the_owner_did()

    def _clear_lone_regions(self, shape: VectorShape | None) -> None:
        """Left by a creation or a deletion that was cut short, unless another process is creating them."""
        if regions := self._describe("regions"):
            vectors = regions.config.params.vectors
            in_the_way = (vectors.size, vectors.distance.lower()) != shape or regions.points_count
            if in_the_way and not self._describe("images"):
                self._call("delete_collection", self.names["regions"])

    def index_field(self, level: Level, field: str, schema: IndexType | None) -> None:
        if self.remote.local:  # it has no payload indexes, and warns of that
            return
        indexed, most = self._info(level).payload_schema, self._limits(level).payload_indexes
        # An index of the right type stays, with any parameters that the owner gave it.
        if field in indexed and schema in (indexed[field].data_type, schema_of(indexed[field])):
            return
        is_full = most is not None and len(indexed) >= most
        if field in indexed and (not schema or is_full):  # a full collection refuses even a replacement
            self._write("delete_payload_index", level, field)
        if schema and most is not None and len(indexed.keys() - {field}) >= most:
            name = self.names[level]
            log.warning("%s is not indexed: strict mode allows %s only %d indexes", field, name, most)
        elif schema:
            self._write("create_payload_index", level, field, index_schema(field, schema))

    def _index_as_the_owner_did(self) -> None:
        for level, indexes in self._owners_indexes.items():
            for field, schema in indexes.items():
                self.index_field(level, field, schema)

    def successor(self, is_ours: Callable[[str, IndexType], bool]) -> Self:
        successor = type(self)(self.remote, self._generations.name, self._generations.next())
        for level in LEVELS:
            successor._replaced[level] = info = self._info(level)
            successor._owners_indexes[level] = owners_indexes(info, is_ours)
        return successor

    def adopt(self, successor: Self) -> None:
        successor._index_as_the_owner_did()
        mark = marked(successor.read_manifest() or {}, building=False)
        self._call("update_collection", successor.names["images"], metadata=mark)
        self._turns.check()
        successor._turns.check()
        self._generations.swap(successor._generation)

    def drop(self) -> None:
        self._generations.delete(self._generation)

    def destroy(self) -> None:
        self._generations.destroy()

    def release(self) -> None:
        """A server is always open to others."""

    def close(self) -> None:
        if self._generation is None:
            self.remote.close()
