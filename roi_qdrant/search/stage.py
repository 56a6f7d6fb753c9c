"""A part's own stage in one search: its lookups, and its verdicts."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from roi_qdrant.ids import Key
from roi_qdrant.models import Array, Query
from roi_qdrant.profiles.base import Finalists, Part, Verdict
from roi_qdrant.search.pool import Pool, Source
from roi_qdrant.store.schema import Blobs


class PartBlobs:
    """A part's blobs of a pool's images, each fetched once."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._fetched: dict[Key, Blobs] = {}

    def __call__(self, pool: Pool, images: Sequence[int]) -> dict[int, Blobs]:
        keys, part = {image: pool.images[image].key for image in images}, self._part
        new = pool.blobs([*{*keys.values()} - self._fetched.keys()], [*map(part.qualified, part.blob_names)])
        self._fetched |= {key: part.own_blobs(blobs) for key, blobs in new.items()}
        return {image: self._fetched[key] for image, key in keys.items() if key in self._fetched}


class Stage:
    def __init__(self, part: Part, queries: Sequence[Query], source: Source) -> None:
        """Adds what the part looks up to the source's candidates."""
        self.part = part
        self._examples = [query.examples[part.name] for query in queries if part.name in query.examples]
        self._looked_up: list[Counter[Key]] = [Counter() for _ in self._examples]
        for example, scores in zip(self._examples, self._looked_up, strict=True):
            for lookup in part.lookups(example):
                scores.update(source.add_looked_up(part, lookup))
        self.blobs = PartBlobs(part)

    def verdicts(self, pool: Pool, scores: Array) -> dict[int, Verdict]:
        """Of several examples' verdicts on an image, the best stands."""
        best: dict[int, Verdict] = {}
        for example, looked_up in zip(self._examples, self._looked_up, strict=True):
            finalists = Finalists(scores, pool.spread(looked_up), pool.sizes, partial(self.blobs, pool))
            for image, verdict in self.part.judge(example, finalists).items():
                best[image] = max(best.get(image, verdict), verdict, key=lambda one: one.score)
        return best
