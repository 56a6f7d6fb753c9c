"""Profiles by name. Each is imported only when asked for."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from roi_qdrant.errors import ProfileError
from roi_qdrant.profiles.base import Probe, Profile, Space

__all__ = [
    "BUILT_IN",
    "DEFAULT_PROFILE",
    "Probe",
    "Profile",
    "Space",
    "build_profile",
    "parse_profile",
    "resolve_profile",
]

DEFAULT_PROFILE = "visual"
_BUILT_IN = {
    "paper": "roi_qdrant.profiles.paper:PaperProfile",
    "visual": "roi_qdrant.profiles.visual:VisualProfile",
    "semantic": "roi_qdrant.profiles.semantic:SemanticProfile",
}
BUILT_IN = (DEFAULT_PROFILE, "paper", "semantic")


def resolve_profile(profile: str | Profile) -> Profile:
    """A profile from its name, from "name:parameter=value,...", or itself."""
    if not isinstance(profile, str | Profile):
        raise ProfileError(f"a profile is a name or an object such as MyProfile(), not {profile!r:.60}")
    return profile if isinstance(profile, Profile) else build_profile(*parse_profile(profile))


def parse_profile(text: str) -> tuple[str, dict[str, str]]:
    name, _, rest = text.partition(":")
    settings = [setting.partition("=") for setting in rest.split(",") if setting.strip()]
    if not all(equals for _, equals, _ in settings):
        raise ProfileError(f"write a profile as NAME or NAME:parameter=value,..., not {text!r}")
    return name.strip().lower(), {key.strip(): value.strip() for key, _, value in settings}


def build_profile(name: str, parameters: Mapping[str, Any]) -> Profile:
    kind = _profile_class(name)
    try:
        return kind.model_validate(parameters)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"])
        unknown = first["type"] == "extra_forbidden"
        problem = f"its parameters are {', '.join(kind.model_fields) or 'none'}" if unknown else first["msg"]
        raise ProfileError(f"profile {name!r}: {where}{problem}") from None


def _profile_class(name: str) -> type[Profile]:
    if name in _BUILT_IN:
        return pkgutil.resolve_name(_BUILT_IN[name])
    from importlib.metadata import entry_points

    plugins = entry_points(group="roi_qdrant.profiles")
    if name not in plugins.names:
        known = ", ".join([*_BUILT_IN, *sorted(plugins.names)])
        raise ProfileError(f"unknown profile {name!r}: choose from {known}, or pass your own Profile object")
    try:
        kind = plugins[name].load()
    except Exception as error:  # someone else's code
        raise ProfileError(
            f"the profile {name!r} cannot be loaded: {type(error).__name__}: {error}"
        ) from error
    if getattr(kind, "name", None) != name:
        raise ProfileError(f"the entry point {name!r} must give a Profile class whose `name` is {name!r}")
    return kind
