"""What the frameworks' shells have in common."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from roi_qdrant.ids import key_of
from roi_qdrant.index import ImageIndex
from roi_qdrant.search.examples import Words
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.options import check_count

KEY = "roi"  # all that we add to a document's metadata is under this one key


@contextmanager
def needs_extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}: install roi-qdrant with its [{name}] extra") from error


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def examples(image: Any, words: Any) -> Any:
    """An image, a description, or both together. Either may be None."""
    described = Words(words) if isinstance(words, str) and words else words or None
    if image is None or described is None:
        return described if image is None else image
    return [*(image if isinstance(image, list | tuple) else [image]), described]


def annotated(metadata: Mapping[str, Any], hit: Hit) -> dict[str, Any]:
    names = ("id", "path", "score", "region_score", "host_score")
    where = {"box": hit.box and [*hit.box]} | given(page=hit.page, group=hit.group)
    if len(hit.boxes) > 1:
        where["boxes"] = [[*box] for box in hit.boxes]
    if hit.verified:
        where |= {"verified": True, "outline": [[*corner] for corner in hit.outline or ()]}
    return {**metadata, KEY: {name: getattr(hit, name) for name in names} | where}


def image_id(metadata: Mapping[str, Any], point_id: Any, id_key: str | None) -> Any:
    """The field that the user named; else what our own retriever recorded; else the framework's point id."""
    if id_key is not None:
        return metadata.get(id_key)
    ours = metadata.get(KEY)
    return ours.get("id", point_id) if isinstance(ours, Mapping) else point_id


def reorder(
    index: ImageIndex,
    image: Any,
    found: Sequence[tuple[Any, float | None, dict[str, Any] | None]],
    limit: int | None,
    options: Mapping[str, Any],
) -> list[tuple[int, Hit]]:
    """The places in `found`, a list of (id, score, payload), in their new order, each with its hit.

    None is dropped: one without an id counts as not indexed, and those that share an id stay together.
    The payload is the document's point as Qdrant holds it, by which a changed image is noticed.
    """
    options = dict(options)
    kept = options.pop("limit", None)
    if (limit := kept if limit is None else limit) is not None:
        check_count("the number of results", limit)
    candidates = [
        {"id": uuid4() if one is None else one, "score": score, "payload": payload}
        for one, score, payload in found
    ]
    places: dict[Any, list[int]] = {}
    for place, candidate in enumerate(candidates):
        places.setdefault(key_of(candidate["id"]), []).append(place)
    hits = index.rerank(image, candidates, limit=limit, **options)
    return [(place, hit) for hit in hits for place in places[key_of(hit.id)]][:limit]
