"""The collections of one index on a server. Each reindex makes a new generation, which aliases then name."""

import json
import re
from typing import Any

from qdrant_client import models

from roi_qdrant.engines.base import LEVELS, Json, Level
from roi_qdrant.engines.server.remote import NotFoundError, Remote
from roi_qdrant.errors import StoreError

_MARK = "roi_qdrant"


def marked(manifest: Json, *, building: bool) -> Json:
    """A collection's metadata that says it is ours, with the manifest that it began with."""
    # As text, because a server merges nested metadata and would keep what we mean to remove.
    return {_MARK: json.dumps({"manifest": manifest, "building": building})}


def mark_of(info: Any) -> Json | None:
    text = (info.config.metadata or {}).get(_MARK) if info else None
    return text and json.loads(text)


class Generations:
    def __init__(self, remote: Remote, name: str) -> None:
        self._remote, self._call, self.name = remote, remote.call, name

    def names(self, generation: int | None = None) -> dict[Level, str]:
        """With None, those that the index is used by: at first of collections, and later of aliases."""
        return {level: f"{self.name}_{level}" + (f"_v{generation}" if generation else "") for level in LEVELS}

    def describe(self, collection: str) -> Any:
        """A collection of ours; None if there is none of this name."""
        info = self._info(collection)
        if info and not mark_of(info):
            raise StoreError(
                f"{self._remote.location} has a collection {collection!r} that roi-qdrant did not make: "
                "choose another name for the index"
            )
        return info

    def _info(self, collection: str) -> Any:
        try:
            return self._call("get_collection", collection)
        except NotFoundError:
            return None

    def _aliases(self) -> dict[str, str]:
        return {one.alias_name: one.collection_name for one in self._call("get_aliases").aliases}

    def _number(self, collection: str) -> int | None:
        found = re.fullmatch(rf"{re.escape(self.name)}_(?:images|regions)_v([1-9][0-9]*)", collection)
        return int(found[1]) if found else None

    def _numbered(self) -> dict[str, Json]:
        """The marks of our collections that a reindex made."""
        names = sorted(one.name for one in self._call("get_collections").collections)
        return {name: mark for name in names if self._number(name) and (mark := mark_of(self._info(name)))}

    def next(self) -> int:
        return (self._number(self._aliases().get(self.names()["images"], "")) or 1) + 1

    def recover(self) -> None:
        """Give the names back to a generation without aliases, if there is one.

        Snapshots hold no aliases, and a first reindex deletes collections before aliases take their names.
        """
        marks = self._numbered()
        whole = {
            number
            for number in map(self._number, marks)
            if all(name in marks and not marks[name].get("building") for name in self.names(number).values())
        }
        if len(whole) == 1:
            self.swap(*whole)
        elif marks and not self.describe(self.names()["images"]):
            problem = "several versions" if whole else "only part"
            raise StoreError(
                f"{self._remote.location} holds {problem} of the index {self.name!r} ({', '.join(marks)}): "
                "restore both collections of one version, and delete the others"
            )

    def swap(self, generation: int | None) -> None:
        """Point our names, and any alias that the owner gave the collections, at another generation."""
        aliases, new = self._aliases(), self.names(generation)
        old = {level: aliases.get(name, name) for level, name in self.names().items()}
        targets = {name: new[level] for level, name in self.names().items()}
        targets |= {
            alias: new[level] for alias in aliases for level in LEVELS if aliases[alias] == old[level]
        }
        if not aliases.keys() & self.names().values():
            self.delete(None)
        # Qdrant replaces an alias that exists, and applies the whole list at once.
        changes = [
            models.CreateAliasOperation(create_alias=models.CreateAlias(collection_name=to, alias_name=alias))
            for alias, to in targets.items()
        ]
        self._call("update_collection_aliases", changes)
        for name in {*old.values()} - {*new.values(), *self.names().values()}:
            self._call("delete_collection", name)

    def delete(self, generation: int | None) -> None:
        for name in reversed(self.names(generation).values()):
            if self.describe(name):
                self._call("delete_collection", name)

    def destroy(self) -> None:
        """The generation in use goes last, so that what is cut short can still be opened and dropped."""
        aliases = self._aliases()
        in_use = [aliases.get(name, name) for name in reversed(self.names().values())]
        others = [name for name in self._numbered() if name not in in_use]
        for name in others + [name for name in in_use if mark_of(self._info(name))]:
            self._call("delete_collection", name)
