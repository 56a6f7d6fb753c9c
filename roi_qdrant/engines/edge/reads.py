"""Reading one open shard's payloads, which is a third of a search when it is done afresh."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from roi_qdrant.engines.base import Json
from roi_qdrant.engines.edge.cache import warm
from roi_qdrant.ids import Key
from roi_qdrant.store.records import HIT_FIELDS

_READS_BEFORE_WARMING = 1000
_KEPT_BYTES = 64 << 20


class Reads:
    """Keeps the payloads that searches last fetched. Only this process can write to an open shard."""

    def __init__(self, shard: edge.EdgeShard, folder: Path) -> None:
        self._shard, self._folder = shard, folder
        self._kept: dict[Key, Json] = {}
        self._sizes: OrderedDict[Key, int] = OrderedDict()
        self._bytes = self._count = 0

    def retrieve(self, keys: Sequence[Key], fields: Sequence[str]) -> dict[Key, Json]:
        if fields != HIT_FIELDS:
            return self._fetch(keys, fields)
        kept = self._kept
        fetched = self._fetch([key for key in keys if key not in kept], fields)
        for key, payload in fetched.items():
            self._sizes[key] = size = (
                1000 + len(payload.get("packed", "")) + 4 * len(str(payload["metadata"]))
            )
            self._bytes += size
        kept |= fetched
        found = {key: kept[key] for key in keys if key in kept}
        while self._bytes > _KEPT_BYTES:
            self.forget([next(iter(self._sizes))])
        return found

    def scroll(
        self, offset: Any, page: int, filter: Any, fields: Sequence[str]
    ) -> tuple[dict[Key, Json], Any]:
        self._expect(page if fields else 0)
        records, offset = self._shard.scroll(
            edge.ScrollRequest(offset, page, filter, [*fields] or False, False)
        )
        return _payloads(records), offset

    def forget(self, keys: Iterable[Key]) -> None:
        for key in self._kept.keys() & keys:
            del self._kept[key]
            self._bytes -= self._sizes.pop(key)

    def _fetch(self, keys: Sequence[Key], fields: Sequence[str]) -> dict[Key, Json]:
        self._expect(len(keys) if fields else 0)
        return _payloads(self._shard.retrieve([*keys], [*fields] or False, False)) if keys else {}

    def _expect(self, count: int) -> None:
        """Past a few searches' worth, it pays to have all the payloads in the system's cache."""
        if self._count < _READS_BEFORE_WARMING <= self._count + count:
            threading.Thread(target=warm, args=(self._folder, "payload_storage"), daemon=True).start()
        self._count += count


def _payloads(records: list[Any]) -> dict[Key, Json]:
    return {record.id: record.payload or {} for record in records}
