"""Another system's results, re-ordered by a blend of its scores and ours."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from roi_qdrant.errors import InputError
from roi_qdrant.host.fusion import rank_fusion, weighted_fusion
from roi_qdrant.host.image_key import names_other_image
from roi_qdrant.host.results import HostResult, higher_is_better
from roi_qdrant.ids import Key
from roi_qdrant.models import Array
from roi_qdrant.profiles.library import Library
from roi_qdrant.search.candidates import Given
from roi_qdrant.search.groups import Entry, Group, best_of_each, groups_under
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.options import Options
from roi_qdrant.search.pipeline import Ranking, Search
from roi_qdrant.search.pool import ranking_blobs
from roi_qdrant.search.scoring import Intent
from roi_qdrant.store.conditions import field_key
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
        raise InputError("give an image, a stored id or words to re-rank by")
    with library.turn(library.store.is_folder):
        found = library.store.fetch_points([*results], ranking_blobs(library, intent.parts))
        stored = {
            key: [one for one in found.get(key, ()) if _is_current(one, results[key])] for key in results
        }
        kept = [key for key in results if stored[key] or key not in only_if_indexed]
        candidates = _Candidates(
            library, options, [results[key] for key in kept], [stored[key] for key in kept]
        )
        return candidates.hits(intent, limit)


def _is_current(image: Found, result: HostResult) -> bool:
    """Their collection is the truth: a point that now names another image counts as not indexed."""
    live = result.payload if result.live is None else result.live
    if live is None or not image.host or image.has_metadata(live):
        return True
    return not names_other_image(live, image, result.live is not None)


class _Candidates:
    """Their results in order, each with our images of it: none, one or several."""

    def __init__(
        self, library: Library, options: Options, theirs: list[HostResult], stored: list[list[Found]]
    ) -> None:
        self._library, self._options, self._theirs, self._stored = library, options, theirs, stored
        self._owners = np.array([place for place, images in enumerate(stored) for _ in images], int)

    def hits(self, intent: Intent, limit: int | None) -> list[Hit]:
        library, options = self._library, self._options
        scorers, blended = library.parts.scorers, np.empty(len(self._theirs))
        shares = [scorers[query.part].profile.rerank_share for query in intent.positive]
        share = sum(shares) / len(shares) if options.share is None else options.share

        def blend(ours: Array) -> Array:
            """Also leaves each candidate's score in `blended`. Its lesser images get less, in proportion."""
            best = np.full(len(blended), np.nan)
            np.fmax.at(best, self._owners, ours)
            blended[:] = _FUSIONS[options.fusion](higher_is_better(self._theirs, options.scores), best, share)
            best = best[self._owners]
            return blended[self._owners] * np.divide(ours, best, out=np.ones(len(ours)), where=best > 0)

        search = Search(library.parts, intent, replace(options, min_score=0, group_by=None), blend=blend)
        if not self._theirs:
            return []
        ranking = search.run(Given(library, [one for some in self._stored for one in some], intent.parts), 1)
        if ranking is None:
            library.warn_once("none of the candidates' ids is in the index, so their order is unchanged")
            blend(np.empty(0))
        # We cannot vouch for what we have not indexed.
        needs_ours = options.verify == "only" or options.min_score > 0
        unjudged_share = math.prod(part.unjudged_share for part in search.judges)
        scores = blended * unjudged_share
        scores[slice(None) if needs_ours else self._owners] = -1
        images = self._best_images(ranking, unjudged_share) if ranking else {}
        scores[[*images]] = ranking.scores[[*images.values()]] if ranking else ()

        order = [place for place in np.argsort(-scores, kind="stable").tolist() if scores[place] >= 0]
        page = [*islice(self._grouped(order), limit)]
        indexed = [Entry(images[entry.image]) for entry in page if entry.image in images]
        explained = iter(search.explain(ranking, indexed) if ranking and indexed else ())
        hits = []
        for place, _, group in page:
            result, score = self._theirs[place], float(scores[place])
            hit = next(explained) if place in images else Hit(result.id, None, score, terms={"host": score})
            hit.id, hit.host_score, hit.group = result.id, result.score, group
            if result.payload is not None:
                hit.metadata = result.payload
            hits.append(hit)
        return hits

    def _best_images(self, ranking: Ranking, unjudged_share: float) -> dict[int, int]:
        """For each candidate's place, the best of its images whose own score reaches `min_score`."""
        assert ranking.likeness is not None
        own = ranking.likeness.scores * unjudged_share
        for image, verdict in ranking.verdicts.items():
            if verdict.verified:
                own[image] = verdict.score
        worst_first = np.argsort(-ranking.scores, kind="stable")[::-1]
        passing = worst_first[own[worst_first] >= self._options.min_score]
        return dict(zip(self._owners[passing].tolist(), passing.tolist(), strict=True))

    def _grouped(self, order: list[int]) -> Iterator[Entry]:
        if (key := self._options.group_by) is not None:
            groups = self._groups(key)
            if not any(groups):  # it may be misspelt, or be a field that `where` would find
                groups = self._groups(field_key(self._library.store, key))
            return best_of_each(order, groups.__getitem__)
        if any(result.groups for result in self._theirs):
            return best_of_each(order, lambda place: [*self._theirs[place].groups])
        return map(Entry, order)

    def _groups(self, key: str) -> list[list[Group]]:
        """By their payload. Our copy speaks only where they gave none, or a part without this field."""
        groups_of = groups_under(key)
        return [
            groups_of(result.live)
            if result.live is not None
            else groups_of(result.payload or {}) or (groups_of(images[0].shared_metadata) if images else [])
            for result, images in zip(self._theirs, self._stored, strict=True)
        ]
