"""Reading one open shard's payloads, which is a third of a search when it is done afresh."""

import threading
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import qdrant_edge as edge
from cachetools import FIFOCache

from roi_qdrant.engines.base import Json
from roi_qdrant.engines.edge.cache import warm
from roi_qdrant.ids import Key

_READS_BEFORE_WARMING = 1000
_KEPT_BYTES = 64 << 20


class Reads:
    """Keeps the payloads that searches last fetched. Only this process can write to an open shard."""

    def __init__(self, shard: edge.EdgeShard, folder: Path) -> None:
        self._shard, self._folder = shard, folder
        self._kept: FIFOCache[tuple[int, Key], Json] = FIFOCache(_KEPT_BYTES, _size)
        self._choices: dict[tuple[str, ...], int] = {}  # a number for each choice of fields
        self._count = 0

    def retrieve(self, keys: Sequence[Key], fields: Sequence[str], keep: bool) -> dict[Key, Json]:
        if not keep:
            return self._fetch(keys, fields)
        kept, choice = self._kept, self._choices.setdefault((*fields,), len(self._choices))
        found = {key: kept[choice, key] for key in keys if (choice, key) in kept}
        fetched = self._fetch([key for key in keys if key not in found], fields)
        kept.update({(choice, key): payload for key, payload in fetched.items()})
        return found | fetched

    def scroll(
        self, offset: Any, page: int, filter: Any, fields: Sequence[str]
    ) -> tuple[dict[Key, Json], Any]:
        self._expect(page if fields else 0)
        records, offset = self._shard.scroll(
            edge.ScrollRequest(offset, page, filter, [*fields] or False, False)
        )
        return _payloads(records), offset

    def forget(self, keys: Iterable[Key]) -> None:
        for entry in product(self._choices.values(), keys):
            self._kept.pop(entry, None)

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


def _size(payload: Json) -> int:
    """About how much memory it takes."""
    return 1000 + sum(
        [len(one) if type(one) is str else 4 * len(str(one)) for one in payload.values() if one]
    )
