"""Another system's results, re-ordered by a blend of its scores and ours."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from roi_qdrant.engines.base import Json
from roi_qdrant.errors import InputError
from roi_qdrant.host.fusion import rank_fusion, weighted_fusion
from roi_qdrant.host.image_key import names_other_image
from roi_qdrant.host.results import HostResult, ScoreKind, higher_is_better
from roi_qdrant.ids import Key
from roi_qdrant.search.examples import Intent
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.options import check_count, check_fraction
from roi_qdrant.search.ranked import Ranked, expands
from roi_qdrant.store.records import HIT_FIELDS, metadata_in, path_in
from roi_qdrant.store.store import Store

Fusion = Literal["weighted", "rrf"]
_FUSIONS = {"weighted": weighted_fusion, "rrf": rank_fusion}


@dataclass(frozen=True)
class Blend:
    limit: int | None = 10
    share: float | None = None  # ours; None for the profile's own
    fusion: Fusion = "weighted"
    scores: ScoreKind = "auto"

    def __post_init__(self) -> None:
        if self.limit is not None:
            check_count("limit", self.limit)
        if self.share is not None:
            check_fraction("share", self.share)
        if self.fusion not in _FUSIONS:
            raise InputError(f"fusion must be one of {', '.join(_FUSIONS)}, not {self.fusion!r}")


def rerank(
    store: Store,
    intent: Intent,
    results: dict[Key, HostResult],
    blend: Blend,
    only_if_indexed: Collection[Key] = (),
) -> list[Hit]:
    if not intent.positive:
        raise InputError("give an image or a stored id to re-rank by")
    with store.turn(store.engine.in_process):
        found = store.engine.retrieve("images", [*results], HIT_FIELDS) if results else {}
        stored = {key: payload for key, payload in found.items() if _is_current(payload, results[key])}
        kept = {key: one for key, one in results.items() if key in stored or key not in only_if_indexed}
        return _rerank(store, intent, kept, stored, blend) if kept else []


def _is_current(stored: Json, result: HostResult) -> bool:
    """Their collection is the truth: a point that now names another image counts as not indexed."""
    live = result.payload if result.live is None else result.live
    if stored["missing"] or live is None or not stored.get("host"):
        return not stored["missing"]
    copy = metadata_in(stored) if stored.get("raw_metadata") else stored["metadata"]
    return not names_other_image(
        live, copy, stored.get("path_key", ""), path_in(stored), result.live is not None
    )


def _rerank(
    store: Store, intent: Intent, results: dict[Key, HostResult], stored: dict[Key, Json], blend: Blend
) -> list[Hit]:
    host = higher_is_better(results.values(), blend.scores)
    keys, profile = [*results], store.profile
    indexed = [place for place, key in enumerate(keys) if key in stored]

    ours, ranked = np.full(len(keys), np.nan), None
    if indexed:
        loaded = store.load({keys[place]: stored[keys[place]] for place in indexed})
        ranked = Ranked(profile, intent, loaded)
        if expands(profile, intent) and (expanded := ranked.expanded()) is not intent:
            ranked = Ranked(profile, expanded, loaded)
        ours[indexed] = ranked.scores
    else:
        store.warn_once("none of the candidates' ids is in the index, so their order is unchanged")
    scores = _FUSIONS[blend.fusion](host, ours, profile.rerank_share if blend.share is None else blend.share)

    page = np.argsort(-scores, kind="stable")[: blend.limit].tolist()
    images = {place: image for image, place in enumerate(indexed)}
    explained = iter(ranked.hits([images[place] for place in page if place in images]) if ranked else ())
    hits = []
    for place in page:
        result = results[keys[place]]
        hit = next(explained) if place in images else Hit(result.id, None, 0)
        hit.id, hit.score, hit.host_score = result.id, float(scores[place]), result.score
        if result.payload is not None:
            hit.metadata = result.payload
        hits.append(hit)
    return hits
