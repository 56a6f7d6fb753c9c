"""The one point of an index on a server that holds its manifest and its writers' claims.

It lies among the regions, without a vector. Unlike a collection's metadata, it can be changed with a key that
may only write points.
"""

import json
from collections.abc import Callable
from typing import NamedTuple
from uuid import UUID, uuid4

from qdrant_client import models

from roi_qdrant.engines.base import Json
from roi_qdrant.engines.server.remote import Remote

CONTROL_KEY = UUID(int=2**128 - 1)  # no region's: see `region_keys`
IS_CONTROL: Json = {"has_id": [str(CONTROL_KEY)]}
_CLAIM = "claim_"
# By filter, since a list of ids fails on one that is absent.
_SELECTOR = models.Filter.model_validate({"must": [IS_CONTROL]})


class Board(NamedTuple):
    manifest: Json
    epoch: str  # differs after a reindex
    claims: dict[str, str]


class ControlPoint:
    def __init__(self, remote: Remote, collection: str) -> None:
        self._remote, self._collection = remote, collection

    def read(self) -> Board | None:
        """None before the index's first write."""
        if not (found := self._remote.call("retrieve", self._collection, [str(CONTROL_KEY)])):
            return None
        payload = found[0].payload
        claims = {key.removeprefix(_CLAIM): text for key, text in payload.items() if key.startswith(_CLAIM)}
        return Board(json.loads(payload["manifest"]), payload["epoch"], claims)

    def create(self, manifest: Json) -> None:
        """Unless it exists."""
        payload = {"manifest": json.dumps(manifest), "epoch": uuid4().hex}
        self._remote.call(
            "upsert",
            self._collection,
            [models.PointStruct(id=str(CONTROL_KEY), vector={}, payload=payload)],
            update_filter=models.Filter.model_validate({"must_not": [IS_CONTROL]}),
            ordering=models.WriteOrdering.MEDIUM,  # so that the same writer is first on every replica
        )

    def write_manifest(self, manifest: Json, check: Callable[[], None]) -> None:
        payload = {"manifest": json.dumps(manifest)}
        self._remote.send("set_payload", (self._collection, payload, _SELECTOR), before_each_try=check)

    def post(self, key: str, claim: str, *, once: bool) -> None:
        self._remote.send("set_payload", (self._collection, {_CLAIM + key: claim}, _SELECTOR), once=once)

    def erase(self, keys: list[str], *, once: bool = False) -> None:
        names = [_CLAIM + key for key in keys]
        self._remote.send("delete_payload", (self._collection, names, _SELECTOR), once=once)
