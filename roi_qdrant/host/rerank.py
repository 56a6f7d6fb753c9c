"""Another system's results, re-ordered by a blend of its scores and ours."""

import math
from collections.abc import Collection

import numpy as np

from roi_qdrant.errors import InputError
from roi_qdrant.host.fusion import rank_fusion, weighted_fusion
from roi_qdrant.host.image_key import names_other_image
from roi_qdrant.host.results import HostResult, higher_is_better
from roi_qdrant.ids import Key
from roi_qdrant.models import Array
from roi_qdrant.profiles.library import Library
from roi_qdrant.search.candidates import Given
from roi_qdrant.search.groups import Entry
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.options import Options
from roi_qdrant.search.pipeline import Search
from roi_qdrant.search.pool import ranking_blobs
from roi_qdrant.search.scoring import Intent
from roi_qdrant.store.records import Found

_FUSIONS = {"weighted": weighted_fusion, "rrf": rank_fusion}


def rerank(
    library: Library,
    intent: Intent,
    results: dict[Key, HostResult],
    limit: int | None,
    options: Options,
    only_if_indexed: Collection[Key] = (),
) -> list[Hit]:
    if not intent.positive:
        raise InputError("give an image or a stored id to re-rank by")
    with library.turn(library.store.is_folder):
        found = library.store.fetch([*results], ranking_blobs(library, intent.parts))
        stored = {image.key: image for image in found if _is_current(image, results[image.key])}
        kept = {key: one for key, one in results.items() if key in stored or key not in only_if_indexed}
        return _rerank(library, intent, kept, stored, limit, options)


def _is_current(image: Found, result: HostResult) -> bool:
    """Their collection is the truth: a point that now names another image counts as not indexed."""
    live = result.payload if result.live is None else result.live
    if live is None or not image.host or image.has_metadata(live):
        return True
    return not names_other_image(live, image.metadata, image.path_key, image.path, result.live is not None)


def _rerank(
    library: Library,
    intent: Intent,
    results: dict[Key, HostResult],
    stored: dict[Key, Found],
    limit: int | None,
    options: Options,
) -> list[Hit]:
    keys, theirs = [*results], [*results.values()]
    indexed = [place for place, key in enumerate(keys) if key in stored]
    share = library.parts.first.rerank_share if options.share is None else options.share
    scores = np.full(len(keys), np.nan)

    def blend(ours: Array) -> Array:
        """Also leaves in `scores` those of the candidates that are not indexed."""
        scores[indexed] = ours
        scores[:] = _FUSIONS[options.fusion](higher_is_better(theirs, options.scores), scores, share)
        return scores[indexed]

    search = Search(library.parts, intent, options, blend=blend)
    if not keys:
        return []
    ranking = search.run(Given(library, [stored[keys[place]] for place in indexed], intent.parts), 1)
    if ranking is None:
        library.warn_once("none of the candidates' ids is in the index, so their order is unchanged")
        blend(np.empty(0))
    scores *= -1 if options.verify == "only" else math.prod(part.unjudged_share for part in search.judges)
    scores[indexed] = ranking.scores if ranking else ()

    page = [place for place in np.argsort(-scores, kind="stable")[:limit].tolist() if scores[place] >= 0]
    images = {place: image for image, place in enumerate(indexed)}
    explained = iter(
        search.explain(ranking, [Entry(images[one]) for one in page if one in images]) if ranking else ()
    )
    hits = []
    for place in page:
        result, score = theirs[place], float(scores[place])
        hit = next(explained) if place in images else Hit(result.id, None, score, terms={"host": score})
        hit.id, hit.host_score = result.id, result.score
        if result.payload is not None:
            hit.metadata = result.payload
        hits.append(hit)
    return hits
