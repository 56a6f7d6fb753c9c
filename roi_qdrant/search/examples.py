"""Whatever a user gives as an example, turned into a query."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from roi_qdrant.errors import InputError, UnknownImageError
from roi_qdrant.ids import key_of
from roi_qdrant.images.decode import ImageSource, Page
from roi_qdrant.models import FIRST, Box, Features, ImageId, Query, Weights
from roi_qdrant.profiles.library import Library
from roi_qdrant.search.pool import Pool, ranking_blobs
from roi_qdrant.search.scoring import Intent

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


@dataclass(frozen=True)
class Words:
    """A description as an example, such as "a red bicycle". The index needs the part `words`."""

    text: str


Example = ImageSource | Words | Stored | Crop | Features | Query
Examples = Example | list[Example] | tuple[Example, ...]


def _describe(library: Library, image: ImageSource, box: Box | None, judged: bool) -> Query:
    parts = library.extractor
    picture = parts.decode_query(image, box)  # out of turn: it may take long, and lets go of the GIL
    with library.turn(all(part.holds_gil for part in (parts.first, *parts.staged))):
        return parts.query(picture, box, judged)


def intent_of(
    library: Library,
    like: Examples | None,
    box: Box | None,
    unlike: Examples | None,
    weights: Weights | None,
    judged: bool,
) -> Intent:
    """Only if the hits will be `judged` do the examples get what the parts' stages need, which is slow."""
    positive, negative = _as_list(like), _as_list(unlike)
    if len(positive) + len(negative) > MAX_EXAMPLES:
        raise InputError(f"a query takes at most {MAX_EXAMPLES} examples")
    if not isinstance(weights, Weights | None):
        raise InputError(f"weights are given like Weights(color=1, texture=0.5), not as {weights!r:.60}")
    pictures = sum(not isinstance(example, Words) for example in positive)
    if box is not None and not pictures:
        raise InputError("a box needs an image to lie in")
    if box is not None and pictures > 1:
        raise InputError("a box belongs to one example: with several, give each its own as Crop(image, box)")
    if negative and not positive:
        raise InputError("negative examples need at least one positive example")

    def queries(examples: list[Example], box: Box | None, judged: bool) -> tuple[Query, ...]:
        described = (
            query_of(library, one, None if isinstance(one, Words) else box, judged) for one in examples
        )
        return tuple(replace(query, weights=weights) if weights else query for query in described)

    return Intent(queries(positive, box, judged), queries(negative, None, False))


def query_of(library: Library, example: Example, box: Box | None = None, judged: bool = True) -> Query:
    if isinstance(example, Stored):
        return _stored_query(library, example.id, example.box if box is None else box, judged)
    if isinstance(example, Words):
        if box is not None:
            raise InputError("a box needs an image to lie in, and words are none")
        if not isinstance(example.text, str):
            raise InputError(f"words are text, not {example.text!r:.60}")
        return library.extractor.describe_words(example.text)
    if isinstance(example, Crop):
        return _describe(library, example.image, example.box if box is None else box, judged)
    if not isinstance(example, Features | Query):
        return _describe(library, example, box, judged)
    if box is not None:
        raise InputError("a box needs the image's pixels: give it to describe(), not with features")
    query = Query(example) if isinstance(example, Features) else example
    scorers, features = library.parts.scorers, query.features
    profile = scorers.get(query.part, scorers[FIRST]).profile
    sizes = len(features.vector), features.vectors.shape[1]
    if query.part not in scorers or sizes != (profile.global_space.size, profile.region_space.size):
        raise InputError(f"these features are not those of the index's {profile.name!r} profile")
    return query


def _stored_query(library: Library, image_id: ImageId, box: Box | None, judged: bool) -> Query:
    store, parts, key = library.store, library.parts, key_of(image_id)
    found = store.fetch([key], ranking_blobs(library))
    names = parts.staged_blob_names() if judged and box is None else []
    blobs = store.blobs([key], names) if names else {key: {}}
    if not (found and blobs):
        raise UnknownImageError(f"the index has no image with the id {image_id!r}")
    if box is None:
        features = Pool.of(library, found).stacks[FIRST].features(0)
        return parts.stored_query(features, blobs[key]) if judged else Query(features)
    return _describe(library, file_of(library, Stored(image_id)), box, judged)


def file_of(library: Library, example: Any) -> ImageSource:
    """For work that needs an example's pixels."""
    if isinstance(example, Words | Crop | Features | Query | list | tuple) or getattr(example, "box", None):
        raise InputError("objects are found in one whole image: give its path, its bytes or Stored(id)")
    if not isinstance(example, Stored):
        return example
    return stored_file(library, example.id)


def stored_file(library: Library, image_id: ImageId) -> Page:
    record = library.store.get([key := key_of(image_id)]).get(key)
    if record is None or record.missing:
        raise UnknownImageError(f"the index has no image with the id {image_id!r}")
    if record.url:
        from roi_qdrant.fetching.client import fetch

        return Page(fetch(library.store.url_access(), record.url), record.page)
    if record.path is None:
        raise InputError(f"image {image_id!r} has no file to cut a box from: pass the image itself")
    return Page(record.path, record.page)


def as_queries(queries: Any) -> Iterable[Examples]:
    one_array = isinstance(queries, np.ndarray) and queries.ndim in (2, 3) and queries.dtype.kind not in "OU"
    if one_array or isinstance(queries, str | bytes) or not isinstance(queries, Iterable):
        raise InputError("search_many takes a list of queries")
    return queries


def _as_list(examples: Any) -> list[Example]:
    return [] if examples is None else [*examples] if isinstance(examples, list | tuple) else [examples]
