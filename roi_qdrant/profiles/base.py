"""What a profile is: a region finder, descriptors, and a region-to-region similarity."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from roi_qdrant.models import Array, Box, Features, FeatureStack, Picture, Query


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


class Profile(BaseModel):
    """Subclass this to plug in an encoder. Fields are parameters, and are recorded in the index.

    An instance is shared by threads and pickled to worker processes, so keep models and caches
    outside it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it whenever the same image would give other features."""
    scoring_parameters: ClassVar[frozenset[str]] = frozenset()
    """Fields that change no stored feature, so that an index can be opened with other values."""
    rerank_share: ClassVar[float] = 0.3
    """The share of our score when blending with another system's."""
    holds_gil: ClassVar[bool] = False
    """Whether extraction is a few milliseconds of small calls, which threads had better take in turn."""
    sketch_size: ClassVar[int] = 0
    """Length of a stored image's `Features.sketch`."""

    @property
    @abstractmethod
    def side(self) -> int:
        """The decoder may shrink an image as long as its shorter side keeps this many pixels."""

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

    def extract_query(self, picture: Picture) -> Features:
        """Describe a query that has no box. The result is scored, never stored."""
        return self.extract(picture)

    def prepare(self) -> dict[str, Any]:
        """Fetch whatever extraction needs, and return the identity of the model, for the index to record."""
        return {}

    def image_scores(self, query: Query, stored: FeatureStack, best_match: Array) -> Array:
        """(N,) final scores in [0, 1]. An image's score must not depend on the others in the stack."""
        return best_match

    def locate(self, query: Query, stored: FeatureStack, similarities: Array, images: Array) -> Array:
        """(len(images), 4): where the query matched in each of these images of the stack."""
        rows = stored.padded_rows(images)
        weighted = (similarities[:, rows] * query.features.weights[:, None, None]).max(axis=0)
        return stored.boxes[rows[:, 0] + weighted.argmax(axis=1)]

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
