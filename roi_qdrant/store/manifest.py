"""What an index records about itself: its format, its profile, and its metadata fields."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from roi_qdrant.engines.base import Json
from roi_qdrant.errors import StoreError

FORMAT = 2
"""Format 1 has one part, with one dense space and one blob. An index that needs no more keeps it."""


class NewerFormatError(StoreError):
    """The index was made by a later release."""


class PartEntry(NamedTuple):
    name: str
    version: int
    parameters: Json
    model: Json


@dataclass
class Manifest:
    profile: str  # this and the next three are of the first part
    profile_version: int
    parameters: Json
    model: Json
    signature: int
    format: int = 1
    further_parts: list[Json] = field(default_factory=list)
    indexes: dict[str, str | None] = field(default_factory=dict)  # None: mixed types, so no index
    bulky_fields: list[str] = field(default_factory=list)  # too long to repeat on region points
    several_images: bool = False  # whether any attached point has had more than one
    text_fields: list[str] | None = None  # None: every text field
    texts_pending: bool = False  # while some images may still have the words of other fields
    host: str | None = None  # the collection last attached
    host_indexes: dict[str, Json] = field(default_factory=dict)  # its payload indexes, by its own keys
    urls: Json = field(default_factory=dict)  # the `UrlAccess` by which its images can be fetched again
    unknown: Json = field(default_factory=dict)  # what a later version of this format added, kept as it is

    @classmethod
    def new(cls, parts: Sequence[PartEntry], identities: Sequence[PartEntry], format: int) -> Manifest:
        """`identities` are the parts without the parameters that change nothing stored."""
        identity = identities[0] if len(identities) == 1 else identities
        signature = zlib.crc32(json.dumps(identity, sort_keys=True).encode())
        return cls(*parts[0], signature, format, [part._asdict() for part in parts[1:]])

    @classmethod
    def parse(cls, content: Json, location: str) -> Manifest:
        if content["format"] > FORMAT:
            raise NewerFormatError(
                f"the index in {location} has format {content['format']}, and this roi-qdrant reads up to "
                f"{FORMAT}: upgrade roi-qdrant"
            )
        known = {name: content[name] for name in content if name in cls.__dataclass_fields__}
        return cls(**known, unknown={name: value for name, value in content.items() if name not in known})

    def as_json(self) -> Json:
        content = asdict(self)
        return content.pop("unknown") | content

    @property
    def parts(self) -> list[PartEntry]:
        first = PartEntry(self.profile, self.profile_version, self.parameters, self.model)
        return [first, *(PartEntry(*map(one.__getitem__, PartEntry._fields)) for one in self.further_parts)]

    @property
    def profile_name(self) -> str:
        return "+".join(part.name for part in self.parts)

    def adopted_indexes(self) -> dict[str, Json]:
        return {f"metadata.{key}": schema for key, schema in self.host_indexes.items()}

    def field_types(self) -> dict[str, str | None]:
        """The indexed metadata, by the user's own keys."""
        types = self.indexes | {key: index["type"] for key, index in self.adopted_indexes().items()}
        return {
            key.removeprefix("metadata."): one for key, one in types.items() if key.startswith("metadata.")
        }
