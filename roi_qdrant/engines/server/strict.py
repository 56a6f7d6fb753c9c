"""A collection's strict mode: how large a request it takes, and how to cut a larger one."""

from typing import Any

from roi_qdrant.batching import batched
from roi_qdrant.engines.base import Json, all_of, wire_id
from roi_qdrant.ids import Key


class Limits:
    def __init__(self, strict_mode: Any) -> None:
        self._settings = vars(strict_mode) if strict_mode and strict_mode.enabled else {}

    def most(self, wanted: int, *settings: str) -> int:
        return min([wanted, *(self._settings.get(name) or wanted for name in settings)])

    def points_a_write(self, wanted: int) -> int:
        return self.within_rate(self.most(wanted, "upsert_max_batchsize"), "write_rate_limit")

    def within_rate(self, wanted: int, setting: str, cost: int = 1) -> int:
        """Half a minute's allowance, so that a request passes even while a turn is being renewed."""
        rate = self._settings.get(setting)
        return min(wanted, max(rate // (2 * cost), 1)) if rate else wanted

    @property
    def meters_reads(self) -> bool:
        return bool(self._settings.get("read_rate_limit"))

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

    def excluding(self, filter: Json | None, keys: list[Key]) -> Json | None:
        """`filter` without these points; None if that would take much of the conditions allowed."""
        lists = batched(map(wire_id, keys), self.most(len(keys), "condition_max_size"))
        conditions = [{"has_id": some} for some in lists]
        fits = self.most(2 * len(conditions), "filter_max_conditions") == 2 * len(conditions)
        return all_of(filter, {"must_not": conditions}) if fits else None

    def split(self, filter: Json | None) -> list[Json | None]:
        """Filters whose union is `filter`, where that is or begins with one long list of ids or values."""
        if size := self._settings.get("condition_max_size"):
            match filter:
                case {"must": [{"has_id": [_, *_] as ids}], **rest} if not rest:
                    return [{"must": [{"has_id": some}]} for some in batched(ids, size)]
                case {"must": [{"match": {"any": [_, *_] as values}} as test], **rest} if not rest:
                    return [{"must": [test | {"match": {"any": some}}]} for some in batched(values, size)]
                case {"must": [{"must": _} as first, *others], **rest} if not rest:
                    return [{"must": [one, *others]} for one in self.split(first)]
        return [filter]
