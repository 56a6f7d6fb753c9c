"""The embedded engine: Qdrant Edge, in a folder."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from errno import EACCES, EROFS
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import qdrant_edge as edge

from roi_qdrant.engines.base import (
    LEVELS,
    IndexType,
    Json,
    Level,
    Nearest,
    Point,
    Spaces,
    Sparse,
    all_of,
    with_keys,
)
from roi_qdrant.engines.edge import settings as edge_settings
from roi_qdrant.engines.edge.cache import used_bytes, warm
from roi_qdrant.engines.edge.damage import take_inventory
from roi_qdrant.engines.edge.filter import edge_filter
from roi_qdrant.engines.edge.folder import LIVE, NEXT, Catalog, require_memory
from roi_qdrant.engines.edge.indexes import index_params
from roi_qdrant.engines.edge.lock import NamedLock
from roi_qdrant.engines.edge.reads import Reads
from roi_qdrant.errors import RoiQdrantError, StoreError
from roi_qdrant.ids import Key

_FLUSH_SECONDS = 5
_IDLE = "`serve`, or another program that has it open"
_log = logging.getLogger("roi_qdrant")
_open_engines: WeakValueDictionary[Path, EdgeEngine] = WeakValueDictionary()
_open_engines_lock = threading.Lock()


def open_edge(folder: Path, wait: float) -> EdgeEngine:
    """Handles to one folder in one process share an engine, or they would wait for each other."""
    with _open_engines_lock:
        engine = _open_engines.setdefault(folder, EdgeEngine(folder, wait))
        engine.handles += 1
        return engine


def _request(query: edge.Query, limit: int, filter: Json | None, params: edge.SearchParams) -> Any:
    return edge.QueryRequest(
        limit, query=query, filter=edge_filter(filter), params=params, with_payload=False
    )


def _vectors(vectors: Mapping[str, Any]) -> Any:
    if len(vectors) == 1 and "" in vectors:  # which Edge reads more quickly
        return vectors[""]
    return {
        space: edge.SparseVector(*one) if isinstance(one, tuple) else one for space, one in vectors.items()
    }


class EdgeEngine:
    in_process = True

    def __init__(self, folder: Path, wait: float, stem: str = LIVE) -> None:
        self.location, self.handles = str(folder), 0
        self._catalog, self._wait = Catalog(folder, stem), wait
        self._shards: dict[Level, edge.EdgeShard] = {}
        self._folders: dict[Level, Path] = {}
        self._changed: set[Level] = set()
        self._open_lock = NamedLock(folder / f"{stem}.lock")
        self._write_lock = NamedLock(folder / f"{stem}-write.lock")
        self._calls, self._writer = threading.RLock(), threading.RLock()
        self._activity = _IDLE
        self._written: Counter[Level] = Counter()
        self._reads: dict[Level, Reads] = {}
        self._flushed_at = time.monotonic()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except RoiQdrantError, KeyboardInterrupt, SystemExit, GeneratorExit:
            raise
        except OSError as error:
            need = ", and even a search must be able to write there" if error.errno in (EACCES, EROFS) else ""
            raise StoreError(f"cannot use {self.location}: {error.strerror or error}{need}") from error
        except BaseException as error:  # Edge raises bare Exception, and a Rust panic is not even that
            raise StoreError(f"the store in {self.location} failed: {error}") from error

    @contextmanager
    def _shard(self, level: Level) -> Iterator[edge.EdgeShard]:
        with self._calls, self._guarded():
            if level not in self._shards:
                self._load(level)
            yield self._shards[level]

    def _load(self, level: Level) -> None:
        """Only when first needed: most searches for a whole image never touch the regions."""
        self._open_lock.acquire(self._activity, self._wait)
        try:
            content = self._content()
            if not self._shards:
                self._catalog.require_whole(content)
            require_memory()
            folder = self._folders[level] = self._catalog.folder / content["shards"][level]["folder"]
            warm(folder, "vector_storage", "vector_index")
            self._shards[level] = edge.EdgeShard.load(str(folder))
            self._reads[level] = Reads(self._shards[level], folder)
        except BaseException:
            self.release()
            raise

    def _content(self) -> Json:
        content = self._catalog.read()
        if content is None:
            raise StoreError(f"there is no index in {self.location}")
        return content

    def read_manifest(self) -> Json | None:
        with self._guarded():
            content = self._catalog.read()
        return content["manifest"] if content else None

    def write_manifest(self, manifest: Json) -> None:
        with self._guarded():
            self._catalog.write(self._content() | {"manifest": manifest})

    def create(self, manifest: Json, spaces: Mapping[Level, Spaces]) -> None:
        shards = {}
        with suppress(StoreError):
            self.release()  # shards are open only if their folder was deleted under another handle
        with self._guarded():
            self._catalog.require_space()
            require_memory()
            self._catalog.mark_unfinished()
            for level, own in spaces.items():
                folder = self._catalog.new_shard_folder(level)
                folder.mkdir()
                edge.EdgeShard.create(str(folder), edge_settings.shard_config(level, own)).close()
                take_inventory(folder)
                shards[level] = {
                    "folder": folder.name,
                    "vector_bytes": edge_settings.vector_bytes(own),
                    "built": 0,
                    "written": 0,
                }
            self._catalog.write({"manifest": manifest, "shards": shards})

    @contextmanager
    def writing(self, activity: str) -> Iterator[None]:
        with self._turn(activity) as first:
            if first:
                self._catalog.sweep()
            yield

    @contextmanager
    def alone(self, activity: str) -> Iterator[None]:
        """No shard is open, in any process, so their files may be moved."""
        with self._turn(activity), self._calls, self._guarded():
            with suppress(StoreError):  # a damaged shard may not even close
                self.release()
            self._open_lock.acquire(activity, self._wait)
            try:
                yield
            finally:
                self._open_lock.release()

    @contextmanager
    def _turn(self, activity: str) -> Iterator[bool]:
        """Holds the write lock. Yields False if this thread had it already."""
        with self._writer:
            if self._activity != _IDLE:
                yield False
                return
            with self._guarded():
                self._catalog.claim_folder()
                # The other writer may be waiting for us to let go of the shards.
                self._write_lock.acquire(activity, self._wait, while_waiting=self.release)
            try:
                self._announce(activity)
                yield True
            finally:
                self._announce(_IDLE)
                self._write_lock.release()

    def _announce(self, activity: str) -> None:
        self._activity = activity
        self._open_lock.announce(activity)

    def _update(self, level: Level, operation: edge.UpdateOperation, changed: Sequence[Key] = ()) -> None:
        with self._shard(level) as shard:
            self._reads[level].forget(changed)
            self._catalog.require_space()
            require_memory()
            self._changed.add(level)
            shard.update(operation)
            # The log already survives a killed process. Flushing trims it, and covers a power cut.
            if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
                for each in filter(self._shards.__contains__, LEVELS):
                    self._shards[each].flush()
                self._flushed_at = time.monotonic()

    def upsert(self, level: Level, points: Sequence[Point]) -> None:
        converted = [edge.Point(key, _vectors(vectors), payload) for key, vectors, payload in points]
        self._update(level, edge.UpdateOperation.upsert_points([*converted]), [point.key for point in points])
        self._written[level] += len(points)

    def set_payloads(self, level: Level, changes: Sequence[tuple[Sequence[Key], Json]]) -> None:
        for keys, payload in changes:
            chosen = edge.Filter(must=[edge.HasIdCondition(set(keys))])
            self._update(level, edge.UpdateOperation.set_payload_by_filter(chosen, payload), keys)

    def set_sparse(self, space: str, vectors: Mapping[Key, Sparse]) -> None:
        changes = [edge.PointVectors(key, _vectors({space: vector})) for key, vector in vectors.items()]
        self._update("images", edge.UpdateOperation.update_vectors(changes))

    def delete(self, level: Level, keys: Sequence[Key]) -> None:
        self._update(level, edge.UpdateOperation.delete_points([*keys]), keys)

    def index_field(self, level: Level, field: str, schema: IndexType | None) -> None:
        self._update(level, edge.UpdateOperation.delete_field_index(field))
        if schema:
            self._update(
                level,
                edge.UpdateOperation.create_field_index(field, index_params(schema)),
            )

    def retrieve(
        self,
        level: Level,
        keys: Sequence[Key],
        fields: Sequence[str],
        filter: Json | None = None,
        keep: bool = False,
    ) -> dict[Key, Json]:
        if filter:
            keys = [key for key, _ in self.scroll(level, (), all_of(with_keys(keys), filter), len(keys) + 1)]
        with self._shard(level):
            return self._reads[level].retrieve(keys, fields, keep)

    def scroll(
        self,
        level: Level,
        fields: Sequence[str],
        filter: Json | None = None,
        page: int = 1000,
        start: Key | None = None,
    ) -> Iterator[tuple[Key, Json]]:
        converted, offset = edge_filter(filter), start
        while True:
            with self._shard(level):
                found, offset = self._reads[level].scroll(offset, page, converted, fields)
            yield from found.items()
            if offset is None:
                return

    def count(self, level: Level, filter: Json | None = None) -> int:
        with self._shard(level) as shard:
            return shard.count(edge.CountRequest(True, edge_filter(filter)))

    def nearest(self, requests: Sequence[Nearest]) -> list[list[Key]]:
        answers: dict[Level, Iterator[list[Any]]] = {}
        for level in {request.level for request in requests}:
            batch = [
                _request(
                    edge.Query.Nearest(one.vector, one.space),
                    one.limit,
                    one.filter,
                    edge.SearchParams(one.breadth),
                )
                for one in requests
                if one.level == level
            ]
            with self._shard(level) as shard:
                answers[level] = iter(shard.query_batch(edge.QueryBatchRequest(batch)))
        return [[point.id for point in next(answers[request.level])] for request in requests]

    def match_sparse(
        self, space: str, vector: Sparse, limit: int, filter: Json | None, corpus: Json | None
    ) -> dict[Key, float]:
        params = edge.SearchParams(idf=edge.IdfParams(edge_filter(corpus)) if corpus else None)
        request = _request(edge.Query.Nearest(edge.SparseVector(*vector), space), limit, filter, params)
        with self._shard("images") as shard:
            points: list[Any] = shard.query(request)
        return {point.id: point.score for point in points}

    def optimize(self, midway: bool = False) -> None:
        levels = [
            level for level in LEVELS if not midway or self._written[level] >= edge_settings.SEGMENT_POINTS
        ]
        content = self._content() if levels else {}
        for level in levels:
            entry = content["shards"][level]
            with self._shard(level) as shard:
                points = shard.info().points_count
            entry["written"] += self._written[level]
            # `written` sees replaced points; the count sees those of a run that was killed.
            outside_graph = max(entry["written"], points - entry["built"])
            if midway or outside_graph > max(
                edge_settings.SCAN_BYTES // entry["vector_bytes"], entry["built"] // 20
            ):
                self._build(level, content, points)
        if sum(self._written.pop(level, 0) for level in levels):
            with self._guarded():
                self._catalog.write(content)

    def _build(self, level: Level, content: Json, points: int) -> None:
        from roi_qdrant.engines.edge.build import build_graph, copy_shard

        _log.info("building the search graph of %s points", f"{points:,}")
        entry = content["shards"][level]
        source, target = self._catalog.folder / entry["folder"], self._catalog.new_shard_folder(level)
        with self._shard(level) as shard:
            shard.flush()
        with self._guarded():
            try:
                self._catalog.require_space(2 * used_bytes(source))
                copy_shard(source, target)
                self._unload(*LEVELS)  # all that was written is still mapped; a search opens them again
                build_graph(target)
                take_inventory(target)
                entry.update(folder=target.name, built=points, written=0)
                with self._calls:
                    self._catalog.write(content)
                    self._unload(level)
            finally:
                self._catalog.sweep()

    def successor(self, is_ours: Callable[[str, IndexType], bool]) -> EdgeEngine:
        return EdgeEngine(self._catalog.folder, self._wait, NEXT)

    def adopt(self, successor: EdgeEngine) -> None:
        successor.release()
        with self._calls, self._guarded():
            self._open_lock.acquire(self._activity, max(self._wait, 60))
            try:
                successor._catalog.path.replace(self._catalog.path)
            finally:
                self.release()
            self._catalog.sweep()

    def drop(self) -> None:
        self.release()
        self._catalog.path.unlink(missing_ok=True)

    def destroy(self) -> None:
        with self.alone("its deletion"):
            self._catalog.erase()
        with self._guarded():
            self._catalog.remove_folder()

    def _unload(self, *levels: Level) -> None:
        with self._calls:
            self._reads = {level: reads for level, reads in self._reads.items() if level not in levels}
            for level in filter(self._shards.__contains__, levels):
                self._shards.pop(level).close()
                if level in self._changed and self._folders[level].is_dir():
                    take_inventory(self._folders[level])
                self._changed.discard(level)

    def release(self) -> None:
        with self._calls, self._guarded():
            try:
                self._unload(*LEVELS)
            finally:
                self._open_lock.release()

    def close(self) -> None:
        with _open_engines_lock:
            self.handles -= 1
            if self.handles <= 0:
                self.release()
