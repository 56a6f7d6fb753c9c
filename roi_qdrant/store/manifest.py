"""What an index records about itself: its format, its profile, and its metadata fields."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from typing import Any

from roi_qdrant.engines.base import Json
from roi_qdrant.errors import ProfileError, StoreError
from roi_qdrant.filters.qdrant import key_steps
from roi_qdrant.profiles import Profile, build_profile, parse_profile
from roi_qdrant.store.metadata import MAX_INDEXED_FIELDS

FORMAT = 1


@dataclass
class Manifest:
    profile: str
    profile_version: int
    parameters: Json
    model: Json
    signature: int
    format: int = FORMAT
    indexes: dict[str, str | None] = field(default_factory=dict)  # None: mixed types, so no index
    bulky_fields: list[str] = field(default_factory=list)  # too long to repeat on region points
    text_fields: list[str] | None = None  # None: every text field
    texts_pending: bool = False  # while some images may still have the words of other fields
    host: str | None = None  # the collection last attached
    host_indexes: dict[str, Json] = field(default_factory=dict)  # its payload indexes, by its own keys
    unknown: Json = field(default_factory=dict)  # what a later version of this format added, kept as it is

    @classmethod
    def new(cls, profile: Profile) -> "Manifest":
        model = profile.prepare()
        identity = [profile.name, profile.version, _stored_parameters(profile), model]
        signature = zlib.crc32(json.dumps(identity, sort_keys=True).encode())
        return cls(profile.name, profile.version, profile.model_dump(mode="json"), model, signature)

    @classmethod
    def parse(cls, content: Json, location: str) -> "Manifest":
        if content["format"] > FORMAT:
            raise StoreError(
                f"the index in {location} has format {content['format']}, and this roi-qdrant reads up to "
                f"{FORMAT}: upgrade roi-qdrant"
            )
        known = {name: content[name] for name in content if name in cls.__dataclass_fields__}
        return cls(**known, unknown={name: value for name, value in content.items() if name not in known})

    def as_json(self) -> Json:
        content = asdict(self)
        return content.pop("unknown") | content

    def adopted_indexes(self) -> dict[str, Json]:
        return {f"metadata.{key}": schema for key, schema in self.host_indexes.items()}

    def has_field(self, name: str) -> bool:
        """False only where it is sure that no image has this top-level metadata field."""
        known = {key_steps(key)[1][0] for key in self.indexes if key.startswith("metadata.")} | {
            *self.bulky_fields
        }
        return bool(known & {name, name.partition(".")[0]}) or len(self.indexes) >= MAX_INDEXED_FIELDS

    def resolve(self, wanted: str | Profile | None) -> Profile:
        """The profile to work with. `wanted` may differ from the index's own only in how it scores."""
        name, overrides = parse_profile(wanted) if isinstance(wanted, str) else (self.profile, {})
        name = wanted.name if isinstance(wanted, Profile) else name
        if name != self.profile:
            raise ProfileError(
                f"this index uses the {self.profile!r} profile, not {name!r}: "
                "leave the profile out, use another collection, or run reindex"
            )
        profile = wanted if isinstance(wanted, Profile) else build_profile(name, self.parameters | overrides)
        if profile.version != self.profile_version:
            raise ProfileError(
                f"this index was made by version {self.profile_version} of the {name!r} profile, "
                f"and this is version {profile.version}: run reindex"
            )
        for parameter, value in _stored_parameters(profile).items():
            if value != self.parameters.get(parameter, value):
                raise ProfileError(
                    f"this index was made with {parameter}={self.parameters[parameter]}, not {value}: "
                    "leave the setting out, or run reindex"
                )
        return profile

    def latest_profile(self) -> Profile:
        """Today's version of the index's profile, with those of its settings that still exist."""
        known = type(build_profile(self.profile, {})).model_fields
        return build_profile(
            self.profile, {key: value for key, value in self.parameters.items() if key in known}
        )

    def check_model(self, profile: Profile) -> None:
        if (model := profile.prepare()) != self.model:
            raise ProfileError(f"this index was made with the model {self.model}, not {model}: run reindex")


def _stored_parameters(profile: Profile) -> dict[str, Any]:
    return profile.model_dump(mode="json", exclude=set(profile.scoring_parameters))
