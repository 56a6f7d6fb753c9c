"""A store together with the parts that fill and search it."""

import logging
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, lru_cache

from roi_qdrant.errors import ProfileError, StoreBusyError, StoreError, StoreUnreachableError
from roi_qdrant.ids import Key
from roi_qdrant.profiles import DEFAULT_PROFILE, Wanted, build_part, parse_parts, resolve_parts
from roi_qdrant.profiles.base import Part
from roi_qdrant.profiles.parts import Known, Parts, known_from, stored_names
from roi_qdrant.store.manifest import Manifest, PartEntry
from roi_qdrant.store.records import StoredImage
from roi_qdrant.store.scope import Scope
from roi_qdrant.store.site import Site
from roi_qdrant.store.store import Store


class Library:
    def __init__(self, site: Site, store: Store, wanted: Wanted | None) -> None:
        """`wanted` names some or all of the index's parts, which it may change only in how they score."""
        self.site, self.store, self._wanted = site, store, wanted
        self.warn_once = lru_cache(64)(logging.getLogger("roi_qdrant").warning)
        self._turn = threading.RLock()

    @classmethod
    def open(cls, site: Site, wanted: Wanted | None) -> Library | None:
        store = site.open()
        return cls(site, store, wanted) if store else None

    @classmethod
    def create(cls, site: Site, wanted: Wanted | None, manifest: Manifest | None = None) -> Library:
        parts = resolve_parts(wanted or DEFAULT_PROFILE)
        return cls(site, site.create(manifest or parts.manifest(), parts.schema()), wanted)

    @cached_property
    def parts(self) -> Parts:
        """Resolved on first use, so that `info` and `reindex` work on an index whose profile is gone."""
        manifest = self.store.manifest
        named = {} if self._wanted is None else parse_parts(self._wanted)
        if not named.keys() <= {entry.name for entry in manifest.parts}:
            raise ProfileError(
                f"this index uses the {manifest.profile_name!r} profile, not {'+'.join(named)!r}: "
                "leave the profile out, use another collection, or run reindex"
            )
        return Parts(tuple(_as_stored(entry, named.get(entry.name, {})) for entry in manifest.parts))

    @cached_property
    def extractor(self) -> Parts:
        """The parts, with their models loaded and checked."""
        for entry, part in zip(self.store.manifest.parts, self.parts.all, strict=True):
            if (model := part.prepare()) != entry.model:
                raise ProfileError(
                    f"this index was made with the model {entry.model}, not {model}: run reindex"
                )
        return self.parts

    def within(self, scope: Scope) -> Library:
        return _Scoped(self, scope)

    def latest_parts(self) -> Parts:
        """Today's version of the index's profile, with those of its settings that still exist."""

        def latest(entry: PartEntry) -> Part:
            known = type(build_part(entry.name, {})).model_fields
            return build_part(entry.name, {key: one for key, one in entry.parameters.items() if key in known})

        return Parts(tuple(map(latest, self.store.manifest.parts)))

    def shared_with(self, other: Parts) -> list[Part]:
        """Those of the other's parts that would store just what this index holds. It need not resolve."""
        entries = {entry.name: entry for entry in self.store.manifest.parts}
        return [
            part
            for part, new in zip(other.all, other.identities(), strict=True)
            if (old := entries.get(part.name))
            and (old.version, old.model) == (new.version, new.model)
            and new.parameters.items() <= old.parameters.items()
        ]

    def known(self, records: Sequence[StoredImage], parts: Sequence[Part]) -> dict[Key, Known]:
        """What the store holds of these parts, for each record that has features."""
        first = self.store.manifest.profile
        names = {part.name: stored_names(part, part.name == first) for part in parts}
        exported = self.store.export(records, [name for own in names.values() for name in own.values()])
        return {key: known_from(one, names, first) for key, one in exported.items()}

    def turn(self, needed: bool) -> AbstractContextManager[object]:
        """For brief work of many small calls: threads that trade the GIL at each are slower than one."""
        return self._turn if needed else nullcontext()

    def rebuilt(self, error: StoreError) -> Library | None:
        """The index as it is now, if a reindex may be the cause of `error`."""
        waited = isinstance(error, StoreBusyError | StoreUnreachableError)
        return None if waited else Library.open(self.site, self._wanted)


class _Scoped(Library):
    """It shares the whole library's parts, so that a model is loaded once."""

    def __init__(self, whole: Library, scope: Scope) -> None:
        vars(self).update(vars(whole), site=whole.site.within(scope), store=whole.store.within(scope))
        self._whole = whole

    parts = cached_property(lambda self: self._whole.parts)
    extractor = cached_property(lambda self: self._whole.extractor)


def _as_stored(entry: PartEntry, wanted: Part | dict[str, str]) -> Part:
    part = wanted if isinstance(wanted, Part) else build_part(entry.name, entry.parameters | wanted)
    if part.version != entry.version:
        raise ProfileError(
            f"this index was made by version {entry.version} of the {entry.name!r} profile, "
            f"and this is version {part.version}: run reindex"
        )
    for parameter, value in part.stored_parameters().items():
        if value != entry.parameters.get(parameter, value):
            raise ProfileError(
                f"this index was made with {parameter}={entry.parameters[parameter]}, not {value}: "
                "leave the setting out, or run reindex"
            )
    return part
