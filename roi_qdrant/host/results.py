"""What another system's query returned, in whatever shape, as ids, scores and payloads."""

import math
from collections.abc import Collection, Iterable, Mapping
from itertools import islice, pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from roi_qdrant.engines.base import Json
from roi_qdrant.errors import InputError
from roi_qdrant.host.fusion import scores_from_ranks
from roi_qdrant.ids import Key, key_of, plain_id
from roi_qdrant.models import Array, ImageId
from roi_qdrant.search.groups import Group
from roi_qdrant.search.options import MAX_LIMIT


class HostResult(NamedTuple):
    id: ImageId
    score: float | None
    payload: Json | None
    in_order: bool = False  # it is from Qdrant, whose order is its verdict whatever the scores say
    live: Json | None = None  # its whole payload in their collection, where that was looked up
    groups: tuple[Group, ...] = ()  # those that their query put it in


def read_results(results: Any) -> dict[Key, HostResult]:
    """In the order given. An id that is repeated keeps its first place."""
    if isinstance(results, Mapping) and results.keys() == {"groups"}:
        results = results["groups"]
    if not hasattr(results, "columns"):
        results = getattr(results, "groups", getattr(results, "points", results))
    if (
        isinstance(results, str | bytes | Mapping)
        or not isinstance(results, Iterable)
        or hasattr(results, "columns")
    ):
        raise InputError("candidates are a list of Qdrant points or groups, of (id, score) pairs, or of ids")
    entries = [*islice(results, MAX_LIMIT + 1)]
    grouped = bool(entries) and isinstance(_field(entries[0], "hits"), list)
    read = _ungrouped(entries) if grouped else [*map(_result, entries)]
    if len(read) > MAX_LIMIT:
        raise InputError(f"at most {MAX_LIMIT:,} candidates can be re-ranked at once")
    found: dict[Key, HostResult] = {}
    for result in read:
        first = found.setdefault(key := key_of(result.id), result)
        if result.groups and first is not result:
            found[key] = first._replace(groups=first.groups + result.groups)
    return found


def _field(entry: Any, name: str) -> Any:
    return entry.get(name) if isinstance(entry, dict) else getattr(entry, name, None)


def _ungrouped(groups: list[Any]) -> list[HostResult]:
    """The hits of `query_points_groups` as one list, best first."""
    lists = []
    for group in groups:
        value, hits = _field(group, "id"), _field(group, "hits")
        if not (isinstance(value, Group) and isinstance(hits, list)):
            raise InputError(f"a group of candidates has an `id` and a list of `hits`, unlike {group!r:.60}")
        lists.append([_result(hit)._replace(groups=(value,)) for hit in hits])
    # Each group comes best first, and so do the groups' first hits, which tells which way the scores run.
    runs = [*lists, [hits[0] for hits in lists if hits]]
    steps = [(second.score or 0) - (first.score or 0) for run in runs for first, second in pairwise(run)]
    results = [result for hits in lists for result in hits]
    if min(steps, default=0) < 0 < max(steps, default=0):
        return results
    return sorted(results, key=lambda result: result.score or 0, reverse=max(steps, default=0) <= 0)


def _result(entry: Any) -> HostResult:
    if isinstance(entry, (tuple, list)):
        if len(entry) != 2:
            raise InputError(f"a candidate pair is (id, score), not {entry!r:.60}")
        image_id, score, payload = entry[0], entry[1], None
    elif isinstance(entry, dict):
        image_id, score, payload = entry.get("id"), entry.get("score"), entry.get("payload")
    else:
        image_id = getattr(entry, "id", entry)
        score, payload = getattr(entry, "score", None), getattr(entry, "payload", None)
        if payload is None and hasattr(entry, "payload"):  # their query asked for none, so ours is not added
            payload = {}
    if score is not None and not _is_finite(score):
        raise InputError(f"the score of candidate {image_id!r:.60} is not a finite number: {score!r:.60}")
    if payload is not None and not isinstance(payload, dict):
        raise InputError(f"the payload of candidate {image_id!r:.60} is not an object")
    from_qdrant = "version" in entry if isinstance(entry, dict) else hasattr(entry, "version")
    return HostResult(plain_id(image_id), None if score is None else float(score), payload, from_qdrant)


def _is_finite(score: Any) -> bool:
    size: Any = abs(score) if isinstance(score, (float, Real)) else math.nan
    return size < 1e300


def higher_is_better(results: Collection[HostResult], kind: str) -> Array:
    """The host's scores, turned so that the best is highest. One without a score counts as its worst."""
    scores = np.array([math.nan if result.score is None else result.score for result in results])
    given = scores[~np.isnan(scores)]
    # Results come best first, so scores that only rise are distances. Those of MMR follow no order at all.
    rising, falling = (given[1:] >= given[:-1]).all(), (given[1:] <= given[:-1]).all()
    if not len(given):
        return scores_from_ranks(len(scores))
    if kind == "auto" and not (rising or falling) and any(result.in_order for result in results):
        scores[~np.isnan(scores)] = scores_from_ranks(len(given))
    elif kind in ("distance", "rank") or (kind == "auto" and rising):
        scores = -scores
    scores[np.isnan(scores)] = np.nanmin(scores)
    if kind == "rank":
        return scores_from_ranks(len(scores))[np.argsort(np.argsort(-scores, kind="stable"))]
    return scores
