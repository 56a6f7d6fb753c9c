"""What a part of a profile is, and what the first one adds: regions, descriptors and their similarity."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from roi_qdrant.features.boxes import to_boxes
from roi_qdrant.features.hot_spots import hot_spots
from roi_qdrant.models import Array, Box, Features, FeatureStack, Outline, Picture, PointPair, Query


class Space(NamedTuple):
    """A kind of vector: its length, how Qdrant compares it, and how it is packed for exact scoring."""

    size: int
    distance: Literal["dot", "euclid"] = "dot"
    precision: Literal["int8", "float16", "float32"] = "int8"
    indexed_size: int | None = None  # when `Profile.index_vectors` gives Qdrant shorter vectors


class Probe(NamedTuple):
    """One nearest-neighbour request for candidates."""

    collection: Literal["images", "regions"]
    vector: Array
    depth: float = 1.0  # a multiple of the search's base depth
    effort: float = 1.0  # a multiple of how far past that depth a graph is usually explored


Vector = Array | tuple[Any, Any]
"""Dense, or sparse as (terms, weights): unsigned 32-bit numbers that differ, and a float for each."""


Familiarity = Callable[[Sequence[Query]], Array]
"""For each of these box queries, its best score against the main object of any stored image."""


class Lookup(NamedTuple):
    """A request for the images nearest to a vector in one of a part's own spaces."""

    space: str
    vector: Vector
    limit: int


class Finalists(NamedTuple):
    """The N candidates of a search, as a part's stage sees them."""

    scores: Array  # (N,) so far, in [0, 1]; -1 for one that is left out whatever the verdict
    looked_up: Array  # (N,) the sum of its scores in the part's own lookups; 0 where none found it
    sizes: Array  # (N, 2) width and height
    blobs: Callable[[Sequence[int]], dict[int, dict[str, bytes]]]
    """Fetches the part's blobs of these candidates, in one request. One that has just gone is left out."""


class Verdict(NamedTuple):
    score: float  # in [0, 1]; it replaces the score so far
    verified: bool = False
    box: Box | None = None  # None keeps the first part's
    outline: Outline | None = None
    points: Sequence[PointPair] = ()
    more_boxes: Sequence[Box] = ()  # where else the same thing is, best first


class Part(BaseModel):
    """Something that an index stores of each image, and a stage that uses it. `docs/parts.md` is the guide.

    Fields are parameters, and are recorded in the index. An instance is shared by threads and pickled to
    worker processes, so keep models and caches outside it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it whenever the same image would give other features."""
    scoring_parameters: ClassVar[frozenset[str]] = frozenset()
    """Fields that change no stored feature, so that an index can be opened with other values."""
    holds_gil: ClassVar[bool] = False
    """Whether extraction is a few milliseconds of small calls, which threads had better take in turn."""
    blob_names: ClassVar[tuple[str, ...]] = ()
    unjudged_share: ClassVar[float] = 1.0
    """What is left of the score of an image on which `judge` gives no verdict."""

    @property
    @abstractmethod
    def side(self) -> int:
        """The decoder may shrink an image as long as its shorter side keeps this many pixels."""

    def prepare(self) -> dict[str, Any]:
        """Fetch whatever extraction needs, and return the identity of the model, for the index to record."""
        return {}

    def make_blobs(self, picture: Picture) -> Mapping[str, bytes]:
        """One for each of `blob_names`, of any length."""
        return {}

    def vector_spaces(self) -> Mapping[str, Space | None]:
        """The spaces in which Qdrant indexes an image for this part. None is a sparse one, weighed by IDF."""
        return {}

    def make_vectors(self, blobs: Mapping[str, bytes]) -> Mapping[str, Vector]:
        """From the blobs alone, so that a copy or a repair needs no image."""
        return {}

    def make_example(self, picture: Picture, box: Box | None) -> Any:
        """Describe a query, in any form that `lookups` and `judge` understand."""
        asked = Picture(picture.crop(box), box[2:]) if box else picture
        return self.stored_example(self.make_blobs(asked), asked.size)

    def stored_example(self, blobs: Mapping[str, bytes], size: tuple[int, int]) -> Any:
        """The same, for a stored image of this width and height as the query."""
        return blobs

    def lookups(self, example: Any) -> Sequence[Lookup]:
        """Where to look for further candidates."""
        return []

    def judge(self, example: Any, finalists: Finalists) -> Mapping[int, Verdict]:
        """The part's stage: verdicts on some of the candidates, by their number."""
        return {}

    def stored_parameters(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=set(self.scoring_parameters))

    def qualified(self, name: str) -> str:
        """A blob's or a space's name in the store."""
        return f"{self.name}_{name}"

    def own_blobs(self, stored: Mapping[str, bytes]) -> dict[str, bytes]:
        return {name: stored[self.qualified(name)] for name in self.blob_names}


class Profile(Part):
    """A part that can come first, and rank images by their regions. Subclass this to plug in an encoder."""

    rerank_share: ClassVar[float] = 0.3
    """The share of our score when blending with another system's."""
    sketch_size: ClassVar[int] = 0
    """Length of a stored image's `Features.sketch`."""

    @property
    @abstractmethod
    def global_space(self) -> Space: ...

    @property
    @abstractmethod
    def region_space(self) -> Space: ...

    @abstractmethod
    def extract(self, picture: Picture, boxes: Sequence[Box] = ()) -> Features:
        """Describe an image. Each of `boxes` becomes a region of kind "box", after the profile's own."""

    @abstractmethod
    def extract_box(self, picture: Picture, box: Box) -> Features:
        """Describe a query for what lies in `box`. The result is scored, never stored."""

    @abstractmethod
    def similarities(self, query: Query, stored: FeatureStack) -> Array:
        """(Q, M) in [0, 1]: each region of the query against each stored region."""

    def region_share(self, query: Query) -> float:
        """How much of `image_scores` is the regions' best match. It serves only to explain a score."""
        return 1.0

    def extract_query(self, picture: Picture) -> Features:
        """Describe a query that has no box. The result is scored, never stored."""
        return self.extract(picture)

    def image_scores(self, query: Query, stored: FeatureStack, best_match: Array) -> Array:
        """(N,) final scores in [0, 1]. An image's score must not depend on the others in the stack."""
        return best_match

    def locate(self, query: Query, stored: FeatureStack, similarities: Array, images: Array) -> Array:
        """(len(images), 4): where the query matched in each of these images of the stack."""
        rows = stored.padded_rows(images)
        weighted = (similarities[:, rows] * query.features.weights[:, None, None]).max(axis=0)
        return stored.boxes[rows[:, 0] + weighted.argmax(axis=1)]

    def further_boxes(
        self, query: Query, stored: FeatureStack, similarities: Array, images: Array
    ) -> list[list[Box]]:
        """For each of these images, the other places that match besides `locate`'s, best first."""
        return [[] for _ in images]

    def find_objects(self, picture: Picture, familiarity: Familiarity) -> list[Box]:
        """The whole, distinct things in a query, best first. By default, what stands out in `saliency`."""
        spots = hot_spots(self.saliency(picture), level=0.5, company=0.1)
        return [*map(tuple, to_boxes(spots, picture.size).tolist())]

    def describe_words(self, text: str) -> Query:
        """A part that overrides this is searched by its regions even where it is not the first."""
        raise NotImplementedError

    def expand(self, query: Query, stored: FeatureStack, similarities: Array, scores: Array) -> Query | None:
        """A better query, made from the first round's candidates; None to search only once."""
        return None

    def index_vectors(self, features: Features) -> tuple[Array, Array]:
        """The global vector and the region vectors as Qdrant should hold them."""
        return features.vector, features.vectors

    def probes(self, query: Query) -> list[Probe]:
        """Where to look for candidates."""
        global_vector, region_vectors = self.index_vectors(query.features)
        heaviest = np.argsort(-query.features.weights, kind="stable")[:3]
        region_depth = (0.5 if query.box is None else 3.0) / len(heaviest)
        return [
            Probe("images", global_vector, 1.0 if query.box is None else 0.25),
            *(Probe("regions", region_vectors[region], region_depth) for region in heaviest),
        ]

    def saliency(self, picture: Picture) -> Array:
        """A 2-D map in [0, 1] over the whole picture, at any resolution."""
        return np.zeros((1, 1), np.float32)
