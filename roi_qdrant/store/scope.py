"""The part of an index that passes one filter. It is applied beneath the store, so no reader can omit it."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from roi_qdrant.engines.base import Engine, Json, Level, Nearest, Sparse, all_of
from roi_qdrant.errors import InputError
from roi_qdrant.filters.qdrant import METADATA, as_json, key_steps, over_metadata, values_at
from roi_qdrant.filters.tree import PointTest
from roi_qdrant.ids import Key


class Scope:
    def __init__(self, given: Any) -> None:
        filter = over_metadata(given)
        if filter is None:
            raise InputError("the filter is empty, so it would pass every image")
        if any(
            isinstance(test, PointTest) or not test.key.startswith(METADATA) for test, _ in filter.tests()
        ):
            raise InputError("the filter may test only fields of the metadata")
        self.filter, self.over_payload = filter, as_json(given)
        self.fields: set[str] = set()  # those that one of its images has been seen to hold

    def check(self, metadata: Json) -> None:
        """For an image that is to be added. With a list of values, it could lie in another scope as well."""
        from qdrant_client import QdrantClient, models

        payload = {"metadata": metadata}
        for key in self.filter.keys():  # noqa: SIM118
            if len(values_at(payload, key_steps(key))) > 1:
                raise InputError(f"{key.removeprefix(METADATA)!r} may hold only one value")
        with closing(QdrantClient(":memory:")) as trial:
            trial.create_collection("trial", {})
            trial.upsert("trial", [models.PointStruct(id=0, vector={}, payload=payload)])
            if not trial.count("trial", models.Filter.model_validate(self.filter.json)).count:
                raise InputError("the image's metadata does not pass the filter")


class ScopedEngine:
    """An engine with no way to write, in which the images outside the scope do not exist.

    Regions are left as they are: a region only names a candidate, which is then fetched from here.
    """

    def __init__(self, engine: Engine, scope: Scope) -> None:
        self._engine, self.scope = engine, scope
        self.location, self.in_process = engine.location, engine.in_process
        self.read_manifest, self.release = engine.read_manifest, engine.release

    def _narrowed(self, level: Level, filter: Json | None) -> Json | None:
        return all_of(filter, self.scope.filter.json) if level == "images" else filter

    def retrieve(
        self,
        level: Level,
        keys: Sequence[Key],
        fields: Sequence[str],
        filter: Json | None = None,
        keep: bool = False,
    ) -> dict[Key, Json]:
        return self._engine.retrieve(level, keys, fields, self._narrowed(level, filter), keep)

    def scroll(
        self,
        level: Level,
        fields: Sequence[str],
        filter: Json | None = None,
        page: int = 1000,
        start: Key | None = None,
    ) -> Iterator[tuple[Key, Json]]:
        return self._engine.scroll(level, fields, self._narrowed(level, filter), page, start)

    def count(self, level: Level, filter: Json | None = None) -> int:
        if level == "images":
            return self._engine.count(level, self._narrowed(level, filter))
        return sum(image["regions"] for _, image in self.scroll("images", ["regions"], filter))

    def nearest(self, requests: Sequence[Nearest]) -> list[list[Key]]:
        return self._engine.nearest(
            [one._replace(filter=self._narrowed(one.level, one.filter)) for one in requests]
        )

    def match_sparse(
        self, space: str, vector: Sparse, limit: int, filter: Json | None, corpus: Json | None
    ) -> dict[Key, float]:
        filter, corpus = self._narrowed("images", filter), self._narrowed("images", corpus)
        return self._engine.match_sparse(space, vector, limit, filter, corpus)
