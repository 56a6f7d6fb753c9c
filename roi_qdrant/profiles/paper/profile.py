"""The parameters of both papers, and their steps put together as a profile."""

from collections.abc import Iterator, Sequence
from typing import Annotated, ClassVar, Literal, Self

import cv2
import numpy as np
from pydantic import Field, field_validator, model_validator

from roi_qdrant.features.boxes import area_weights
from roi_qdrant.features.color_moments import to_hsv
from roi_qdrant.features.vectors import Projection
from roi_qdrant.models import Array, Box, Features, FeatureStack, Kind, Picture, Query
from roi_qdrant.profiles.base import Probe, Profile, Space
from roi_qdrant.profiles.paper.descriptor import COLOR, POSITION, TEXTURE, centroids, describe_regions
from roi_qdrant.profiles.paper.maps import IntensityModel, attention_maps
from roi_qdrant.profiles.paper.regions import wavelet_rois
from roi_qdrant.profiles.paper.saliency import itti_saliency
from roi_qdrant.profiles.paper.similarity import region_similarity
from roi_qdrant.profiles.paper.vector import attention_distances, grid_moments, principal_components

Share = Annotated[float, Field(ge=0, le=1)]
Width = Annotated[float, Field(ge=1e-3, le=1e3)]

_CENTRES = {"printed": (1, 3, 4), "itti": (2, 3, 4)}
_LONGEST = 4  # the working image's longer side, in multiples of `working_side`
_PCA_GRID = 4

# Qdrant's vectors only find candidates. They follow the default score, whatever the scoring parameters.
_INDEXED_LENGTHS = (48, 80)
_INDEXED_HALF_SCALES = (0.35**0.5, 0.65**0.5)
_INDEXED_REGION_SCALES = np.sqrt([6] * 6 + [7] * 8 + [2] * 2, dtype=np.float32)  # each kernel's 1 / (n σ²)
_INDEXED_MEAN_REGION_SCALE = 0.5  # more suits the blend, less suits B alone


class PaperProfile(Profile):
    """The defaults are the papers' own constants, wherever they give one."""

    name: ClassVar[str] = "paper"
    holds_gil: ClassVar[bool] = True
    scoring_parameters: ClassVar[frozenset[str]] = frozenset(
        {"blend", "alpha", "distance_scale"}
        | {"color_sigma", "texture_sigma", "position_sigma"}
        | {"color_weight", "texture_weight", "position_weight"}
    )

    blend: Share = 0.2
    """Paper A's share of the score: 0 is B alone, 1 is A alone."""
    working_side: int = Field(256, ge=128, le=1024)
    """A larger image is shrunk until its shorter side has this many pixels."""

    # Paper A
    wavelet: str = "haar"
    block: int = Field(4, ge=4, le=16, multiple_of=2)
    min_area: float = Field(0.02, ge=0.005, le=1)
    color_sigma: Width = 1 / 6
    texture_sigma: Width = 1 / 7
    position_sigma: Width = 1 / 2
    color_weight: Share = 1 / 3
    texture_weight: Share = 1 / 3
    position_weight: Share = 1 / 3

    # Paper B
    intensity: IntensityModel = "principal"
    centres: Literal["printed", "itti"] = "printed"
    gabor_wavelength: float = Field(4.0, ge=2.5, le=16)
    gabor_gain: float = Field(1.0, gt=0, le=100)
    coarseness: bool = True
    deviations: bool = True
    grid: int = Field(4, ge=1, le=8)
    pca: bool = False
    alpha: Share = 0.35
    """The weight of the means in B's distance. The deviations get β = 1 − α."""
    distance_scale: Width = 4.0
    """B's score is exp(−distance / distance_scale)."""

    @field_validator("wavelet")
    @classmethod
    def _known_wavelet(cls, name: str) -> str:
        if name != "haar":
            import pywt

            if name not in pywt.wavelist(kind="discrete"):
                raise ValueError(f"{name!r} is not a discrete PyWavelets wavelet, such as haar, db2 or sym4")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.color_weight + self.texture_weight + self.position_weight:
            raise ValueError("color_weight, texture_weight and position_weight cannot all be 0")
        if self.pca and self.grid != _PCA_GRID:
            raise ValueError("pca needs grid=4, which the shipped projection was fitted on")
        return self

    @property
    def side(self) -> int:
        return self.working_side

    @property
    def global_space(self) -> Space:
        lengths = _INDEXED_LENGTHS[: self._half_count] if self.grid == _PCA_GRID else self._half_sizes
        return Space(sum(self._half_sizes), "euclid", "float16", indexed_size=sum(lengths) + 16)

    @property
    def region_space(self) -> Space:
        return Space(16, "euclid", "float32")

    def extract(self, picture: Picture, boxes: Sequence[Box] = ()) -> Features:
        rgb = self._working_image(picture.pixels)
        hsv = to_hsv(rgb.astype(np.float32))
        working_size = rgb.shape[1], rgb.shape[0]
        found = wavelet_rois(cv2.extractChannel(hsv, 2), self.wavelet, self.block, self.min_area)
        own = found if len(found) else np.array([[0, 0, *working_size]])
        given = np.array(boxes, np.int64).reshape(-1, 4)
        kinds: list[Kind] = ["roi"] * len(found) or ["whole"]
        kinds += ["box"] * len(given)
        full = np.concatenate([_rescaled(own, working_size, picture.size), given])
        working = np.concatenate([own, _rescaled(given, picture.size, working_size)])
        vectors = describe_regions(hsv, working, centroids(full, picture.size), self.wavelet)
        del hsv  # B's maps can then reuse its memory
        return self._features(picture.size, rgb, kinds, full, vectors)

    def extract_box(self, picture: Picture, box: Box) -> Features:
        """The box is A's one region, at the scale of a stored one. It is also the image that B describes."""
        rgb, boxes = self._working_image(picture.pixels), np.array([box])
        working = _rescaled(boxes, picture.size, (rgb.shape[1], rgb.shape[0]))
        position = centroids(boxes, picture.size)
        vectors = describe_regions(to_hsv(rgb.astype(np.float32)), working, position, self.wavelet)
        return self._features(picture.size, self._working_image(picture.crop(box)), ["box"], boxes, vectors)

    def similarities(self, query: Query, stored: FeatureStack) -> Array:
        sigmas = self.color_sigma, self.texture_sigma, self.position_sigma
        return region_similarity(query.features.vectors, stored.vectors, sigmas, self._shares(query))

    def region_share(self, query: Query) -> float:
        return self.blend

    def image_scores(self, query: Query, stored: FeatureStack, best_match: Array) -> Array:
        if self.blend == 1:
            return best_match
        attention = np.exp(
            -self.distances(query.features.vector, stored.global_vectors) / self.distance_scale
        )
        return self.blend * best_match + (1 - self.blend) * attention

    def distances(self, vector: Array, others: Array) -> Array:
        return attention_distances(vector, others, self._half_sizes[0], self.alpha if self.deviations else 1)

    def index_vectors(self, features: Features) -> tuple[Array, Array]:
        """The global one is B's leading principal components, then the area-weighted mean of A's regions."""
        halves = np.split(features.vector, self._half_sizes[:1])[: self._half_count]
        if self.pca:
            halves = [half[:length] for half, length in zip(halves, _INDEXED_LENGTHS, strict=False)]
        elif self.grid == _PCA_GRID:
            projections = principal_components(self._map_count)
            halves = list(map(Projection.project, projections, halves, _INDEXED_LENGTHS, strict=False))
        regions = features.vectors * _INDEXED_REGION_SCALES
        mean_region = _INDEXED_MEAN_REGION_SCALE * features.weights @ regions
        scaled = [half * scale for half, scale in zip(halves, _INDEXED_HALF_SCALES, strict=False)]
        return np.concatenate([*scaled, mean_region]), regions

    def probes(self, query: Query) -> list[Probe]:
        """Each paper's vectors are searched as deep as its share of the score calls for."""
        global_vector, region_vectors = self.index_vectors(query.features)
        probes = [Probe("images", global_vector, max(2 - 4 * self.blend, 1.2))] if self.blend < 1 else []
        if self.blend > 0:
            weights = query.features.weights
            heaviest = np.argsort(-weights, kind="stable")[: 1 if self.blend < 0.3 else 3]
            # The index weighs the three aspects alike, so a query that does not must look further.
            depth = (
                self.blend * (3 if np.allclose(self._shares(query), 1 / 3) else 8) / weights[heaviest].sum()
            )
            probes += [Probe("regions", region_vectors[r], float(depth * weights[r])) for r in heaviest]
        return probes

    def maps(self, picture: Picture) -> dict[str, Array]:
        """B's feature maps by name, each at its own pyramid level's size: 38, or 34 without coarseness."""
        return dict(self._attention_maps(self._working_image(picture.pixels)))

    def saliency(self, picture: Picture) -> Array:
        maps = self.maps(picture)
        height, width = maps["orientation 0° 2"].shape
        return itti_saliency(maps, (width, height))

    def _working_image(self, pixels: Array) -> Array:
        """Bounded above for cost, and below so that each grid cell of pyramid level 4 has a pixel."""
        size = np.array(pixels.shape[1::-1])
        shrink = min(1, self.working_side / size.min(), _LONGEST * self.working_side / size.max())
        least = 16 * self.grid
        scale = max(shrink, least / size.min())
        width, height = (
            np.clip(np.rint(size * scale), least, _LONGEST * self.working_side).astype(int).tolist()
        )
        if (height, width) == pixels.shape[:2]:
            return pixels
        return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)

    def _features(
        self, size: tuple[int, int], rgb: Array, kinds: list[Kind], boxes: Array, vectors: Array
    ) -> Features:
        return Features(
            size=size,
            vector=self._attention_vector(rgb),
            kinds=tuple(kinds),
            boxes=boxes,
            weights=area_weights(boxes[:, 2:]),
            centroids=vectors[:, POSITION],
            colors=vectors[:, COLOR],
            textures=vectors[:, TEXTURE],
            vectors=vectors,
        )

    def _attention_maps(self, rgb: Array) -> Iterator[tuple[str, Array]]:
        return attention_maps(
            rgb,
            intensity_model=self.intensity,
            centres=_CENTRES[self.centres],
            gabor_wavelength=self.gabor_wavelength,
            gabor_gain=self.gabor_gain,
            with_coarseness=self.coarseness,
        )

    def _attention_vector(self, rgb: Array) -> Array:
        halves = grid_moments((plane for _, plane in self._attention_maps(rgb)), self.grid) / 255
        kept = list(halves[: self._half_count])
        if self.pca:
            kept = list(map(Projection.project, principal_components(self._map_count), kept, strict=False))
        return np.concatenate(kept)

    @property
    def _map_count(self) -> int:
        return 38 if self.coarseness else 34

    @property
    def _half_count(self) -> int:
        return 2 if self.deviations else 1

    @property
    def _half_sizes(self) -> list[int]:
        """The lengths of the means and, if they are kept, of the deviations in the global vector."""
        if self.pca:
            return [half.axes.shape[1] for half in principal_components(self._map_count)[: self._half_count]]
        return [self._map_count * self.grid**2] * self._half_count

    def _shares(self, query: Query) -> tuple[float, float, float]:
        position = self.position_weight if query.box is None else 0
        return query.weights.shares(self.color_weight, self.texture_weight, position)


def _rescaled(boxes: Array, size: tuple[int, int], new_size: tuple[int, int]) -> Array:
    """The smallest boxes of whole pixels that cover `boxes` once the image has `new_size`."""
    corners = boxes[:, :2] * np.array(new_size) // size
    ends = -(-(boxes[:, :2] + boxes[:, 2:]) * np.array(new_size) // size)
    return np.hstack([corners, ends - corners])
