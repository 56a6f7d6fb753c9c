"""One search: gather candidates, score them exactly, and look deeper while the page is short."""

import numpy as np

from roi_qdrant.errors import InputError
from roi_qdrant.models import Array
from roi_qdrant.search.candidates import Candidates
from roi_qdrant.search.copies import Copies
from roi_qdrant.search.examples import Intent
from roi_qdrant.search.hits import Copy, Hit
from roi_qdrant.search.options import MAX_LIMIT, SearchOptions
from roi_qdrant.search.ranked import Ranked, expands
from roi_qdrant.store.metadata import query_vector
from roi_qdrant.store.records import metadata_in, path_in
from roi_qdrant.store.store import Loaded, Store

BASE_DEPTH = 100
_EXACT_DEPTH = 400  # more of the best images than a profile expands a query from


def search(store: Store, intent: Intent, options: SearchOptions) -> list[Hit]:
    with store.turn(store.engine.in_process and not options.exact):
        return _search(store, intent, options)


def _search(store: Store, intent: Intent, options: SearchOptions) -> list[Hit]:
    text = query_vector(options.text) if options.text else None
    if not intent.positive and not text:
        if options.text is None:
            raise InputError("give an image, a stored id or some text to search for")
        return []
    profile, candidates = store.profile, Candidates(store, options)
    if expands(profile, intent):
        # At a fixed depth, so that the scores do not depend on the limit.
        depth = options.candidates or (_EXACT_DEPTH if options.exact else BASE_DEPTH)
        candidates.add_similar(Intent(intent.positive), depth)
        if first := candidates.load():
            intent = Ranked(profile, intent, first, options.regions).expanded()

    depth = options.candidates or max(BASE_DEPTH, 2 * options.limit) * (2 if intent.negative else 1)
    least = options.limit
    while True:
        more = bool(intent.positive) and candidates.add_similar(intent, depth, least)
        bm25, more_text = candidates.add_matching(text, max(depth, least)) if text else ({}, False)
        more = (more or more_text) and depth < MAX_LIMIT
        if loaded := candidates.load():
            ranked = Ranked(profile, intent, loaded, options.regions) if intent.positive else None
            scores = _with_text(ranked, [bm25.get(key, 0.0) for key in loaded.keys], options.text_share)
            page = _page(loaded, scores, options)
            reached_floor = ((scores >= 0) & (scores < options.min_score)).any()
            if len(page) == options.limit or reached_floor or not more:
                return _hits(loaded, ranked, scores, page)
        elif not more:
            return []
        depth, least = min(4 * depth, MAX_LIMIT), min(4 * least, MAX_LIMIT)


def _with_text(ranked: Ranked | None, bm25: list[float], share: float) -> Array:
    """BM25 counts as a share of its best score, which is the same whatever the limit."""
    best = max(bm25)
    if ranked is None:
        return np.where(np.array(bm25) > 0, np.divide(bm25, best or 1).round(6), -1)
    if not best:
        return ranked.scores
    fused = (1 - share) * ranked.scores + share * np.divide(bm25, best)
    return np.where(ranked.scores < 0, -1, fused.round(6))


def _page(loaded: Loaded, scores: Array, options: SearchOptions) -> dict[int, list[int]]:
    """The best images, in order, each with the copies folded into it."""
    order = np.argsort(-scores, kind="stable")
    order = order[scores[order] >= options.min_score]
    if not options.fold_copies:
        return {image: [] for image in order[: options.limit].tolist()}
    page: dict[int, list[int]] = {}
    among = Copies(loaded.thumbnails, loaded.stack.sizes, [payload["hash"] for payload in loaded.payloads])
    while len(order) and len(page) < options.limit:
        copies = among.of(order[0], order)
        page[int(order[0])] = order[copies][1:].tolist()
        order = order[~copies]
    return page


def _hits(loaded: Loaded, ranked: Ranked | None, scores: Array, page: dict[int, list[int]]) -> list[Hit]:
    def named(image: int) -> Copy:
        return Copy(loaded.payloads[image]["id"], path_in(loaded.payloads[image]))

    def unmatched(image: int) -> Hit:
        width, height = loaded.stack.sizes[image].tolist()
        return Hit(
            *named(image),
            0,
            metadata=metadata_in(loaded.payloads[image]),
            size=(width, height),
            page=loaded.payloads[image].get("page"),
        )

    hits = ranked.hits([*page]) if ranked else [*map(unmatched, page)]
    for hit, (image, copies) in zip(hits, page.items(), strict=True):
        hit.score, hit.copies = float(scores[image]), [*map(named, copies)]
    return hits
