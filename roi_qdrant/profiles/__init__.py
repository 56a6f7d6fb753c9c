"""Profiles and their parts by name. Each is imported only when asked for."""

import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from roi_qdrant.errors import ProfileError
from roi_qdrant.images.decode import ImageSource, check_box, decode
from roi_qdrant.models import Box, Features
from roi_qdrant.profiles.base import Finalists, Lookup, Part, Probe, Profile, Space, Verdict
from roi_qdrant.profiles.parts import Parts

__all__ = ["Finalists", "Lookup", "Part", "Probe", "Profile", "Space", "Verdict"]

Wanted = str | Part | Sequence[str | Part]
"""A profile as users give it: "name:parameter=value,...+name", a part, or a list of either."""

DEFAULT_PROFILE = "visual"
BUILT_IN = {
    "visual": "roi_qdrant.profiles.visual:VisualProfile",
    "paper": "roi_qdrant.profiles.paper:PaperProfile",
    "semantic": "roi_qdrant.profiles.semantic:SemanticProfile",
    "keypoints": "roi_qdrant.profiles.keypoints:KeypointsProfile",
    "words": "roi_qdrant.profiles.words:WordsProfile",
}


def resolve_parts(wanted: Wanted) -> Parts:
    named = parse_parts(wanted).items()
    return Parts(tuple(one if isinstance(one, Part) else build_part(name, one) for name, one in named))


def resolve_profile(wanted: Wanted) -> Profile:
    """Its first part."""
    return resolve_parts(wanted).first


def extract(image: ImageSource, profile: Wanted = DEFAULT_PROFILE, box: Box | None = None) -> Features:
    """The features of a path, bytes, a PIL image or an RGB array; with `box`, of what lies in it."""
    first = resolve_profile(profile)
    picture = decode(image, first.side, box)
    return first.extract(picture) if box is None else first.extract_box(picture, check_box(box, picture.size))


def parse_parts(wanted: Wanted) -> dict[str, Part | dict[str, str]]:
    """By name, each part or its settings."""
    given: Sequence[Any] = wanted if isinstance(wanted, list | tuple) else [wanted]
    if not (given and all(isinstance(one, str | Part) for one in given)):
        raise ProfileError(f"a profile is a name or an object such as MyProfile(), not {wanted!r:.60}")
    pieces = [piece for one in given for piece in (_split(one) if isinstance(one, str) else [one])]
    parts = dict(_parse(one) if isinstance(one, str) else (one.name, one) for one in pieces)
    if len(parts) < len(pieces):
        raise ProfileError(f"the profile {wanted!r:.80} has a part twice")
    return parts


def _split(text: str) -> list[str]:
    """Within a setting, such as a model's folder, a plus starts another part only before a part's name."""
    pieces: list[str] = []
    for piece in text.split("+"):
        if pieces and "=" in pieces[-1] and piece.partition(":")[0].strip().lower() not in _known_names():
            pieces[-1] += f"+{piece}"
        else:
            pieces.append(piece)
    return pieces


def _parse(text: str) -> tuple[str, Part | dict[str, str]]:
    name, _, rest = text.partition(":")
    settings = [setting.partition("=") for setting in rest.split(",") if setting.strip()]
    if not all(equals for _, equals, _ in settings):
        raise ProfileError(f"write a profile as NAME or NAME:parameter=value,..., not {text!r}")
    return name.strip().lower(), {key.strip(): value.strip() for key, _, value in settings}


def build_part(name: str, parameters: Mapping[str, Any]) -> Part:
    kind = _part_class(name)
    try:
        return kind.model_validate(parameters)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"])
        unknown = first["type"] == "extra_forbidden"
        problem = f"its parameters are {', '.join(kind.model_fields) or 'none'}" if unknown else first["msg"]
        raise ProfileError(f"profile {name!r}: {where}{problem}") from None


def _plugins() -> Any:
    from importlib.metadata import entry_points

    return entry_points(group="roi_qdrant.profiles")


def _known_names() -> list[str]:
    return [*BUILT_IN, *sorted(_plugins().names)]


def _part_class(name: str) -> type[Part]:
    if name in BUILT_IN:
        return pkgutil.resolve_name(BUILT_IN[name])
    if name not in (plugins := _plugins()).names:
        known = ", ".join(_known_names())
        raise ProfileError(f"unknown profile {name!r}: choose from {known}, or pass your own Profile object")
    try:
        kind = plugins[name].load()
    except Exception as error:  # someone else's code
        raise ProfileError(
            f"the profile {name!r} cannot be loaded: {type(error).__name__}: {error}"
        ) from error
    if getattr(kind, "name", None) != name:
        raise ProfileError(
            f"the entry point {name!r} must give a Profile or Part class whose `name` is {name!r}"
        )
    return kind
