"""Whatever a user gives as an example, turned into a query."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from roi_qdrant.errors import InputError, UnknownImageError
from roi_qdrant.images.decode import ImageSource, check_box, decode
from roi_qdrant.models import Box, Features, ImageId, Picture, Query, Weights
from roi_qdrant.profiles import DEFAULT_PROFILE, Profile, resolve_profile
from roi_qdrant.store.ids import key_of
from roi_qdrant.store.layout import Store
from roi_qdrant.store.records import HIT_FIELDS, path_in

MAX_EXAMPLES = 32


@dataclass(frozen=True)
class Stored:
    """An image of the index as an example. Its file is read only if there is a box."""

    id: ImageId
    box: Box | None = None


@dataclass(frozen=True, eq=False)
class Crop:
    """A box in an image as an example, for queries of several examples."""

    image: ImageSource
    box: Box


Example = ImageSource | Stored | Crop | Features | Query
Examples = Example | list[Example] | tuple[Example, ...]


@dataclass(frozen=True)
class Intent:
    """What to look for, and what to keep away from."""

    positive: tuple[Query, ...]
    negative: tuple[Query, ...] = ()


def describe(profile: Profile, image: ImageSource, box: Box | None = None) -> Query:
    return _query(profile, decode(image, profile.side, box), box)


def _describe_for(store: Store, image: ImageSource, box: Box | None) -> Query:
    profile = store.extractor
    picture = decode(image, profile.side, box)  # out of turn: it may take long, and lets go of the GIL
    with store.turn(profile.holds_gil):
        return _query(profile, picture, box)


def _query(profile: Profile, picture: Picture, box: Box | None) -> Query:
    if box is None:
        return Query(profile.extract_query(picture))
    box = check_box(box, picture.size)
    return Query(profile.extract_box(picture, box), box)


def extract(image: ImageSource, profile: str | Profile = DEFAULT_PROFILE, box: Box | None = None) -> Features:
    """The features of a path, bytes, a PIL image or an RGB array; with `box`, of what lies in it."""
    chosen = resolve_profile(profile)
    return (
        chosen.extract(decode(image, chosen.side)) if box is None else describe(chosen, image, box).features
    )


def intent_of(
    store: Store, like: Examples | None, box: Box | None, unlike: Examples | None, weights: Weights | None
) -> Intent:
    positive, negative = _as_list(like), _as_list(unlike)
    if len(positive) + len(negative) > MAX_EXAMPLES:
        raise InputError(f"a query takes at most {MAX_EXAMPLES} examples")
    if not isinstance(weights, Weights | None):
        raise InputError(f"weights are given like Weights(color=1, texture=0.5), not as {weights!r:.60}")
    if box is not None and not positive:
        raise InputError("a box needs an image to lie in")
    if box is not None and len(positive) != 1:
        raise InputError("a box belongs to one example: with several, give each its own as Crop(image, box)")
    if negative and not positive:
        raise InputError("negative examples need at least one positive example")

    def queries(examples: list[Example], box: Box | None) -> tuple[Query, ...]:
        described = (query_of(store, example, box) for example in examples)
        return tuple(replace(query, weights=weights) if weights else query for query in described)

    return Intent(queries(positive, box), queries(negative, None))


def query_of(store: Store, example: Example, box: Box | None = None) -> Query:
    if isinstance(example, Stored):
        return _stored_query(store, example.id, example.box if box is None else box)
    if isinstance(example, Crop):
        return _describe_for(store, example.image, example.box if box is None else box)
    if not isinstance(example, Features | Query):
        return _describe_for(store, example, box)
    if box is not None:
        raise InputError("a box needs the image's pixels: give it to describe(), not with features")
    query = Query(example) if isinstance(example, Features) else example
    profile, features = store.profile, query.features
    sizes = len(features.vector), features.vectors.shape[1]
    if sizes != (profile.global_space.size, profile.region_space.size):
        raise InputError(f"these features are not those of the index's {profile.name!r} profile")
    return query


def _stored_query(store: Store, image_id: ImageId, box: Box | None) -> Query:
    found = store.engine.retrieve("images", [key_of(image_id)], HIT_FIELDS)
    payload = next(iter(found.values()), None)
    if payload is None or payload["missing"]:
        raise UnknownImageError(f"the index has no image with the id {image_id!r}")
    if box is None:
        return Query(store.load(found).stack.features(0))
    if (path := path_in(payload)) is None:
        raise InputError(f"image {image_id!r} has no file to cut a box from: pass the image itself")
    return _describe_for(store, path, box)


def as_queries(queries: Any) -> Iterable[Examples]:
    one_array = isinstance(queries, np.ndarray) and queries.ndim in (2, 3) and queries.dtype.kind not in "OU"
    if one_array or isinstance(queries, str | bytes) or not isinstance(queries, Iterable):
        raise InputError("search_many takes a list of queries")
    return queries


def _as_list(examples: Any) -> list[Example]:
    return [] if examples is None else [*examples] if isinstance(examples, list | tuple) else [examples]
