"""The stages of every search: candidates → score → expand → text → blend → verify → group → explain."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np

from roi_qdrant.errors import InputError
from roi_qdrant.models import Array, Box
from roi_qdrant.profiles.base import Part, Verdict
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.search.copies import Copies, Shot
from roi_qdrant.search.explanation import Explanation
from roi_qdrant.search.groups import Entry, best_of_each, groups_under
from roi_qdrant.search.hits import Copy, Hit
from roi_qdrant.search.options import MAX_LIMIT, Options
from roi_qdrant.search.pool import Pool, Source
from roi_qdrant.search.scoring import Intent, Likeness, RegionFilter, expands
from roi_qdrant.search.stage import PartBlobs, Stage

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
    page: list[Entry] = field(default_factory=list)

    def rescore(self, stage: str, scores: Array) -> None:
        scores = np.where(self.scores < 0, -1, scores)
        self.steps[stage], self.scores = scores - self.scores, scores

    def boxes(self, images: Sequence[int]) -> list[Box | None]:
        if self.likeness is None:
            return [None] * len(images)
        judged = {image: one.box for image in images if (one := self.verdicts.get(image)) and one.box}
        rest = [image for image in images if image not in judged]
        located = dict(zip(rest, self.likeness.boxes(np.array(rest, int)), strict=True))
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
        if self.options.group_by and self.options.fold_copies:
            raise InputError("give either group_by or fold_copies: a group is one hit, with any copies in it")
        if self.options.verify == "only" and not self.judges:
            if self.parts.staged:
                raise InputError("verification needs an image or a stored id as the example")
            raise InputError(f"this index cannot verify a hit: {self.parts.remedy('keypoints')}")

    @property
    def judges(self) -> list[Part]:
        """The parts whose stages run."""
        parts = self.parts.staged if self.options.verifies else ()
        return [part for part in parts if any(part.name in query.examples for query in self.intent.positive)]

    def run(self, source: Source, limit: int) -> Ranking | None:
        """Looks deeper for as long as the page is short. None if there is no candidate."""
        options, intent = self.options, self._expanded(source)
        stages = [Stage(part, self.intent.positive, source) for part in self.judges]
        depth = options.candidates or max(BASE_DEPTH, 2 * limit) * (2 if intent.negative else 1)
        least, avoided = limit, 0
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
                # A few large groups may fill any depth, so it is better to look past them.
                groups = [entry.group for entry in ranking.page]
                if options.group_by and len(groups) > avoided and source.avoid(options.group_by, groups):
                    avoided = len(groups)
                    if not options.text:
                        continue
            elif not more:
                return None
            depth, least = min(4 * depth, MAX_LIMIT), min(4 * least, MAX_LIMIT)

    def hits(self, source: Source, limit: int) -> list[Hit]:
        ranking = self.run(source, limit)
        return self.explain(ranking, ranking.page) if ranking else []

    def _expanded(self, source: Source) -> Intent:
        """From a first round of fixed depth, so that the scores do not depend on the limit."""
        if expands(self.parts, self.intent):
            depth = self.options.candidates or (_EXACT_DEPTH if self.options.exact else BASE_DEPTH)
            source.add_similar(Intent(self.intent.positive), depth, 1)
            if pool := source.pool():
                return Likeness(self.parts, self.intent, pool.stacks, self.regions).expanded()
        return self.intent

    def _score(self, pool: Pool, intent: Intent) -> Ranking:
        if not intent.positive:
            return Ranking(pool, None, np.zeros(len(pool.images)))
        likeness = Likeness(self.parts, intent, pool.stacks, self.regions)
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
        pool, order = ranking.pool, np.argsort(-ranking.scores, kind="stable")
        order = order[ranking.scores[order] >= self.options.min_score]
        if any(image.image_number for image in pool.images):  # an attached point counts as its best image
            best = {pool.images[image].point_key: image for image in order[::-1].tolist()}
            order = order[np.isin(order, [*best.values()])]
        if self.options.group_by:
            groups_of = groups_under(self.options.group_by)
            entries = best_of_each(order.tolist(), lambda one: groups_of(pool.images[one].shared_metadata))
        elif self.options.fold_copies:
            entries = _folded(pool, order.tolist(), self.parts.keypoints)
        else:
            entries = map(Entry, order.tolist())
        ranking.page = [*islice(entries, limit)]

    def explain(self, ranking: Ranking, page: Sequence[Entry]) -> list[Hit]:
        """The hits of these entries, which come best first."""
        pool, likeness, images = ranking.pool, ranking.likeness, [entry.image for entry in page]
        explanation = Explanation(self.parts, self.intent, self.regions, likeness, ranking.steps, images)
        columns = ranking.scores[images].tolist(), ranking.boxes(images), pool.sizes[images].tolist()
        hits = []
        for place, (entry, score, box, size) in enumerate(zip(page, *columns, strict=True)):
            found, verdict = pool.images[entry.image], ranking.verdicts.get(entry.image)
            hit = Hit(
                found.point_id,
                found.path,
                score,
                box,
                found.metadata,
                explanation.matches(place),
                tuple(size),
            )
            hit.page, hit.group, hit.terms = found.page, entry.group, explanation.terms(place)
            hit.image_id = found.id if found.image_number else None
            hit.region_score = float(likeness.scores[entry.image]) if likeness else None
            hit.copies = [Copy(pool.images[one].point_id, pool.images[one].path) for one in entry.copies]
            if verdict:
                hit.verified, hit.outline, hit.points = verdict.verified, verdict.outline, verdict.points
            if verdict and verdict.box:
                hit.boxes = [verdict.box, *verdict.more_boxes]
            elif box:
                hit.boxes = explanation.boxes(place, box)
            hits.append(hit)
        return hits


def _folded(pool: Pool, order: list[int], keypoints: Part | None) -> Iterator[Entry]:
    blobs = partial(PartBlobs(keypoints), pool) if keypoints else None
    copies = Copies([*map(Shot.of, pool.images)], pool.thumbnails, pool.sizes, blobs)
    while order:
        kin = copies.of(order[0], order[1:])
        yield Entry(order[0], tuple(kin))
        order = [image for image in order[1:] if image not in kin]
