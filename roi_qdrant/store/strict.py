"""A collection's strict mode: how large a request it takes, and how to cut a larger one."""

from typing import Any

from roi_qdrant.batching import batched
from roi_qdrant.store.engine import Json


class Limits:
    def __init__(self, strict_mode: Any) -> None:
        self._settings = vars(strict_mode) if strict_mode and strict_mode.enabled else {}

    def most(self, wanted: int, *settings: str) -> int:
        return min([wanted, *(self._settings.get(name) or wanted for name in settings)])

    def points_a_write(self, wanted: int) -> int:
        # A write of more points than a whole minute allows is refused however long one waits.
        return self.most(wanted, "upsert_max_batchsize", "write_rate_limit")

    @property
    def exact_counts(self) -> bool:
        return self._settings.get("search_allow_exact") is not False

    @property
    def payload_indexes(self) -> int | None:
        return self._settings.get("max_payload_index_count")

    def pages(self, limit: int) -> list[tuple[int, int]]:
        """(offset, limit) of the queries that together return `limit` points."""
        size = self.most(limit, "max_query_limit")
        return [(offset, min(size, limit - offset)) for offset in range(0, limit, size)]

    def split(self, filter: Json | None) -> list[Json | None]:
        """Filters whose union is `filter`, where that is one long list of ids or values."""
        if size := self._settings.get("condition_max_size"):
            match filter:
                case {"must": [{"has_id": [_, *_] as ids}], **rest} if not rest:
                    return [{"must": [{"has_id": some}]} for some in batched(ids, size)]
                case {"must": [{"match": {"any": [_, *_] as values}} as test], **rest} if not rest:
                    return [{"must": [test | {"match": {"any": some}}]} for some in batched(values, size)]
        return [filter]
