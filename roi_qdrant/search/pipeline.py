"""The stages of every search: candidates → score → expand → text → blend → verify → group → explain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from roi_qdrant.errors import InputError
from roi_qdrant.models import Array
from roi_qdrant.profiles.base import Part, Verdict
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.search.copies import Copies
from roi_qdrant.search.explanation import Explanation
from roi_qdrant.search.hits import Copy, Hit
from roi_qdrant.search.options import MAX_LIMIT, Options
from roi_qdrant.search.pool import Pool, Source
from roi_qdrant.search.scoring import Intent, Likeness, RegionFilter, expands
from roi_qdrant.search.stage import Stage

BASE_DEPTH = 100
_EXACT_DEPTH = 400  # more of the best images than a profile expands a query from


@dataclass
class Ranking:
    """A pool on its way through the stages. A score of -1 leaves an image out."""

    pool: Pool
    likeness: Likeness | None  # None for a search by text alone
    scores: Array
    steps: dict[str, Array] = field(default_factory=dict)  # what each stage after the first added
    verdicts: dict[int, Verdict] = field(default_factory=dict)
    page: dict[int, list[int]] = field(default_factory=dict)  # the best, each with the copies folded into it

    def rescore(self, stage: str, scores: Array) -> None:
        scores = np.where(self.scores < 0, -1, scores)
        self.steps[stage], self.scores = scores - self.scores, scores

    def boxes(self, images: Sequence[int]) -> list[tuple[int, int, int, int] | None]:
        if self.likeness is None:
            return [None] * len(images)
        judged = {image: one.box for image in images if (one := self.verdicts.get(image)) and one.box}
        rest = [image for image in images if image not in judged]
        located = dict(zip(rest, map(tuple, self.likeness.boxes(np.array(rest, int)).tolist()), strict=True))
        return [judged.get(image) or located[image] for image in images]


@dataclass(frozen=True)
class Search:
    parts: Parts
    intent: Intent
    options: Options = field(default_factory=Options)
    regions: RegionFilter | None = None
    blend: Callable[[Array], Array] | None = None  # from our scores to those with another system's mixed in

    def __post_init__(self) -> None:
        if not isinstance(self.regions, RegionFilter | None):
            raise InputError(
                f"regions are given like RegionFilter(min_area=0.1), not as {self.regions!r:.60}"
            )
        if not self.intent.positive and self.options.text is None:
            raise InputError("give an image, a stored id or some text to search for")
        if self.options.verify == "only" and not self.judges:
            if self.parts.staged:
                raise InputError("verification needs an image or a stored id as the example")
            remedy = f"roi-qdrant reindex --profile {self.parts.name}+keypoints"
            raise InputError(f"this index cannot verify a hit: run `{remedy}`")

    @property
    def judges(self) -> list[Part]:
        """The parts whose stages run."""
        parts = () if self.options.verify == "off" else self.parts.staged
        return [part for part in parts if any(part.name in query.examples for query in self.intent.positive)]

    def run(self, source: Source, limit: int) -> Ranking | None:
        """Looks deeper for as long as the page is short. None if there is no candidate."""
        options, intent = self.options, self._expanded(source)
        stages = [Stage(part, self.intent.positive, source) for part in self.judges]
        depth = options.candidates or max(BASE_DEPTH, 2 * limit) * (2 if intent.negative else 1)
        least = limit
        while True:
            more = bool(intent.positive) and source.add_similar(intent, depth, least)
            bm25, more_text = (
                source.add_with_words(options.text, max(depth, least)) if options.text else ({}, False)
            )
            more = (more or more_text) and depth < MAX_LIMIT and options.verify != "only"
            if pool := source.pool():
                ranking = self._score(pool, intent)
                if options.text:
                    self._add_text(ranking, pool.spread(bm25))
                if self.blend:
                    ranking.rescore("host", self.blend(ranking.scores))
                self._verify(ranking, stages)
                self._group(ranking, limit)
                reached_floor = ((ranking.scores >= 0) & (ranking.scores < options.min_score)).any()
                if len(ranking.page) == limit or reached_floor or not more:
                    return ranking
            elif not more:
                return None
            depth, least = min(4 * depth, MAX_LIMIT), min(4 * least, MAX_LIMIT)

    def hits(self, source: Source, limit: int) -> list[Hit]:
        ranking = self.run(source, limit)
        return self.explain(ranking, [*ranking.page]) if ranking else []

    def _expanded(self, source: Source) -> Intent:
        """From a first round of fixed depth, so that the scores do not depend on the limit."""
        if expands(self.parts.first, self.intent):
            depth = self.options.candidates or (_EXACT_DEPTH if self.options.exact else BASE_DEPTH)
            source.add_similar(Intent(self.intent.positive), depth, 1)
            if pool := source.pool():
                return Likeness(self.parts.first, self.intent, pool.stack, self.regions).expanded()
        return self.intent

    def _score(self, pool: Pool, intent: Intent) -> Ranking:
        if not intent.positive:
            return Ranking(pool, None, np.zeros(len(pool.images)))
        likeness = Likeness(self.parts.first, intent, pool.stack, self.regions)
        ranking = Ranking(pool, likeness, likeness.scores)
        if intent.negative:
            ranking.steps["negatives"] = likeness.scores - likeness.positive.mean(axis=0)
        return ranking

    def _add_text(self, ranking: Ranking, bm25: Array) -> None:
        """BM25 counts as a share of its best score, which is the same whatever the limit."""
        best, share = bm25.max(), self.options.text_share
        if ranking.likeness is None:
            ranking.rescore("text", np.where(bm25 > 0, (bm25 / (best or 1)).round(6), -1))
        elif best:
            ranking.rescore("text", ((1 - share) * ranking.scores + share * bm25 / best).round(6))

    def _verify(self, ranking: Ranking, stages: list[Stage]) -> None:
        for stage in stages:
            part, verdicts = stage.part, stage.verdicts(ranking.pool, ranking.scores)
            scores = ranking.scores * part.unjudged_share
            scores[[*verdicts]] = [verdict.score for verdict in verdicts.values()]
            ranking.rescore(part.name, scores.round(6))
            ranking.verdicts |= verdicts
        if self.options.verify == "only":
            verified = [image for image, verdict in ranking.verdicts.items() if verdict.verified]
            ranking.scores = np.where(np.isin(np.arange(len(ranking.scores)), verified), ranking.scores, -1)

    def _group(self, ranking: Ranking, limit: int) -> None:
        order = np.argsort(-ranking.scores, kind="stable")
        order = order[ranking.scores[order] >= self.options.min_score]
        if not self.options.fold_copies:
            ranking.page = {image: [] for image in order[:limit].tolist()}
            return
        pool = ranking.pool
        among = Copies(pool.thumbnails, pool.stack.sizes, [image.hash for image in pool.images])
        while len(order) and len(ranking.page) < limit:
            copies = among.of(order[0], order)
            ranking.page[int(order[0])] = order[copies][1:].tolist()
            order = order[~copies]

    def explain(self, ranking: Ranking, images: list[int]) -> list[Hit]:
        """The hits of these images, which come best first."""
        pool, likeness = ranking.pool, ranking.likeness
        explanation = Explanation(
            self.parts.first, self.intent, self.regions, pool.stack, likeness, ranking.steps, images
        )
        columns = ranking.scores[images].tolist(), ranking.boxes(images), pool.stack.sizes[images].tolist()
        hits = []
        for place, (image, score, box, size) in enumerate(zip(images, *columns, strict=True)):
            found = pool.images[image]
            hit = Hit(
                found.id, found.path, score, box, found.metadata, explanation.matches(place), tuple(size)
            )
            hit.page, hit.terms = found.page, explanation.terms(place)
            hit.region_score = float(likeness.scores[image]) if likeness else None
            hit.copies = [
                Copy(pool.images[one].id, pool.images[one].path) for one in ranking.page.get(image, ())
            ]
            if verdict := ranking.verdicts.get(image):
                hit.verified, hit.outline, hit.points = verdict.verified, verdict.outline, verdict.points
            hits.append(hit)
        return hits
