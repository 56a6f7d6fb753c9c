"""Loaded candidates, scored for an intent, and the hits that explain their scores."""

from dataclasses import replace

import numpy as np

from roi_qdrant.models import Array, Query
from roi_qdrant.profiles import Profile
from roi_qdrant.ranking.feedback import with_feedback
from roi_qdrant.search.examples import Intent
from roi_qdrant.search.hits import Hit, Matches
from roi_qdrant.search.options import RegionFilter
from roi_qdrant.search.scoring import Scored, score_stack
from roi_qdrant.store.records import metadata_in, path_in
from roi_qdrant.store.store import Loaded


def expands(profile: Profile, intent: Intent) -> bool:
    """A user's own further examples take the place of the profile's guess at them."""
    return type(profile).expand is not Profile.expand and len(intent.positive) == 1


class Ranked:
    """`scores` is -1 for an image none of whose regions may match."""

    def __init__(
        self, profile: Profile, intent: Intent, loaded: Loaded, regions: RegionFilter | None = None
    ) -> None:
        self._profile, self._intent, self.loaded = profile, intent, loaded
        stack = loaded.stack
        self._allowed = regions.allowed(stack) if regions else None
        self._scored = [score_stack(profile, query, stack, self._allowed) for query in intent.positive]
        self._positive = np.array([scored.scores for scored in self._scored], np.float64)
        negative = np.array([score_stack(profile, query, stack).scores for query in intent.negative])
        self.scores = with_feedback(self._positive, negative).round(6)
        if self._allowed is not None:
            self.scores[~np.logical_or.reduceat(self._allowed, stack.starts[:-1])] = -1

    def expanded(self) -> Intent:
        """Negative examples have no say in it, so that one leaves alone whatever is not near it."""
        query, similarities = self._intent.positive[0], self._scored[0].similarities
        scores = np.where(self.scores < 0, -1, self._positive[0].round(6))
        better = self._profile.expand(query, self.loaded.stack, similarities, scores)
        return self._intent if better is None else replace(self._intent, positive=(better,))

    def hits(self, images: list[int]) -> list[Hit]:
        """Each is explained by the example that it is most like."""
        chosen = np.array(images, int)
        nearest = self._positive[:, chosen].argmax(axis=0)
        hits: dict[int, Hit] = {}
        for number, (query, scored) in enumerate(zip(self._intent.positive, self._scored, strict=True)):
            if len(some := chosen[nearest == number]):
                hits.update(zip(some.tolist(), self._explain(query, scored, some), strict=True))
        return [hits[image] for image in images]

    def _explain(self, query: Query, scored: Scored, images: Array) -> list[Hit]:
        stack, similarities = self.loaded.stack, scored.similarities
        # A profile's refined box could lie outside the regions that the filter allows.
        locate = type(self._profile).locate if self._allowed is None else Profile.locate
        boxes = np.asarray(locate(self._profile, query, stack, similarities, images)).astype(int)
        columns = zip(
            images.tolist(),
            self.scores[images].tolist(),
            boxes.tolist(),
            self._matches(query, similarities, images),
            stack.sizes[images].tolist(),
            strict=True,
        )
        hits = []
        for image, score, box, matches, size in columns:
            payload = self.loaded.payloads[image]
            found = payload["id"], path_in(payload), score, tuple(box), metadata_in(payload)
            hits.append(Hit(*found, matches, tuple(size), score, page=payload.get("page")))
        return hits

    def _matches(self, query: Query, similarities: Array, images: Array) -> list[Matches]:
        stack, weights = self.loaded.stack, query.features.weights
        rows = stack.padded_rows(images)
        best = rows[:, :1] + similarities[:, rows].argmax(axis=2).T  # (images, Q)
        values = similarities[np.arange(len(weights)), best]
        return [
            Matches(query.features.boxes, weights, *one)
            for one in zip(stack.boxes[best], values, strict=True)
        ]
